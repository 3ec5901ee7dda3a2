// SPDX-License-Identifier: GPL-2.0-or-later
#include <map>

#include "common/job/left_behind.h"
#include "common/job/phrases.h"
#include "common/leftovers/by_hand.h"
#include "common/sys/child.h"
#include "common/sys/time_text.h"
#include "epilog/options.h"
#include "epilog/render/json.h"
#include "epilog/render/output.h"

namespace cgreap {
namespace {

struct KeptSum {
    Bytes size;
    std::uint64_t files = 0;
    std::string largest;

    void add(const KeptThing& kept) {
        size += kept.thing.size;
        files += kept.thing.files.value_or(1);
        if (largest.empty()) largest = kept.thing.name;
    }
};

void print_owners(const std::vector<CleanResult>& results, const Options& options) {
    Table table(
        {{"USER"}, {"ON NODE"}, {"SIZE", kRight}, {"FILES", kRight}, {"CAN GO", kRight}, {"LAST CHANGE"}, {"LARGEST"}});
    for (const auto& result : results) {
        KeptSum all;
        KeptSum unused;
        for (const auto& kept : result.kept) {
            all.add(kept);
            if (kept.reason.empty()) unused.add(kept);
        }
        const Time changed = std::ranges::max(result.kept, {}, &KeptThing::changed).changed;
        table.add({{result.user},
                   {result.is_on_node ? "yes" : "no"},
                   size_cell(all.size, options),
                   {std::to_string(all.files)},
                   size_cell(unused.size, options),
                   {format_time(changed)},
                   {all.largest}});
    }
    if (wants_rows_only(options)) return print(table.render(options));
    if (results.empty())
        return print("No user has a file or an IPC object here, outside the JobDirs of running jobs.\n");
    print("{}\nNothing was removed. To remove something, add --user NAME or --older-than 7d.\n", table.render(options));
}

void print_removal(const CleanResult& result, bool dry_run) {
    const LeftoverCounts& counts = result.removed.counts;
    print("{}: {} {} in {} and {}.\n", escape(result.user), dry_run ? "would remove" : "removed", counts.removed_size,
          counted(counts.removed_files, "file"), counted(counts.removed_ipc, "IPC object"));
    for (const auto& item : dry_run ? result.removed.items : std::vector<Leftover>{})
        print("  would go: {} ({})\n", escape(item.name), item.size);
    std::map<std::string, KeptSum> by_reason;
    for (const auto& kept : result.kept) by_reason[kept.reason].add(kept);
    for (const auto& [reason, sum] : by_reason)
        print("  stays: {} in {}, such as {}, because {}\n", sum.size, counted(sum.files, "file"),
              excerpt(sum.largest, 200), reason);
}

Json json_of_thing(const Leftover& thing) {
    return {{"kind", to_string(thing.kind)},
            {"name", thing.name},
            {"bytes", thing.size.count},
            {"files", thing.files.value_or(1)}};
}

Json json_of_owner(const CleanResult& result) {
    Json kept = Json::array();
    for (const auto& thing : result.kept) {
        kept.push_back(json_of_thing(thing.thing));
        kept.back()["changed"] = format_time(thing.changed);
        kept.back()["reason"] = json_of(thing.reason);
    }
    const LeftoverCounts& counts = result.removed.counts;
    return {{"user", result.user},
            {"uid", raw(result.uid)},
            {"on_node", result.is_on_node},
            {"removed_bytes", counts.removed_size.count},
            {"removed_files", counts.removed_files},
            {"removed_ipc", counts.removed_ipc},
            {"removed", transformed(result.removed.items, json_of_thing)},
            {"kept", kept}};
}

CleanRequest request_in(const Options& options) {
    CleanRequest request{uid_of_option(options)};
    if (!options.older_than) return request;
    request.changed_before = parse_since(*options.older_than, wall_clock());
    if (request.changed_before) return request;
    throw UsageError("--older-than takes a time such as 12h, 7d or 2026-01-31, not \"{}\"",
                     excerpt(*options.older_than));
}

int run_clean(const Options& options) {
    const CleanRequest request = request_in(options);
    Config config = load_config(options.invocation);
    if (options.dry_run) config.settings.dry_run = true;
    const bool dry_run = config.settings.dry_run;
    if (request.removes() && !config.settings.removes_files_or_ipc())
        throw Error("CleanDirs is not set; name the folders, as in -o CleanDirs=/dev/shm,/tmp");
    Node node(config);
    refuse_suspension();

    std::vector<CleanResult> results;
    bool has_failed = false;
    for (const Uid uid : request.user ? std::set{*request.user} : owners_of_things(config.settings)) {
        const auto error = failure_of([&] { results.push_back(clean_by_hand(node, uid, request)); });
        if (error) warn(fmt::format("the files of uid {} are left, because {}", uid, *error));
        if (error) has_failed = true;
    }
    std::erase_if(results,
                  [](const CleanResult& result) { return result.kept.empty() && result.removed.items.empty(); });
    const bool has_any_gone =
        std::ranges::any_of(results, [](const auto& result) { return !result.removed.items.empty(); });
    if (has_any_gone && !dry_run) forget_gone_leftovers(node);

    if (options.json) {
        print_json(config.settings.node_name, {{"dry_run", dry_run},
                                               {"changed", has_any_gone && !dry_run},
                                               {"users", transformed(results, json_of_owner)}});
    } else if (!request.removes()) {
        print_owners(results, options);
    } else {
        for (const auto& result : results) print_removal(result, dry_run);
        if (results.empty() && !has_failed) print("There is nothing to remove.\n");
        if (dry_run && !options.dry_run) print("DryRun is on. To remove them all the same, add -o DryRun=no.\n");
    }
    return has_failed ? kFoundTrouble : kAllWell;
}

}  // namespace

const Command kCleanCommand{
    .name = "clean",
    .summary = "list the users' files in CleanDirs, or remove unused ones now",
    .help = R"(Usage: cgreap clean [--user NAME] [--older-than TIME] [--dry-run] [-P] [-n]

Removes files from CleanDirs, and with CleanIPC also IPC objects, whenever they were made.
What a process uses stays, and so do the JobDirs of running jobs.
With neither of the first two options it removes nothing, and lists what each user has.

  -u, --user NAME        that user's, although the user has a job or a login here. A running job
                         that wants one of those files later will not find it.
      --older-than TIME  what has not been changed for 12h, 7d or since 2026-01-31. Without --user,
                         only of users who are not on the node and have no job that waits for it.
      --dry-run          list what would go, and write nothing
  -P, --parsable2        separate the columns of the list with "|"
  -n, --noheader         print only its rows

Exits with 0 when it has done that, 1 when it could not for some user, 2 when it could not run.

Examples:
  cgreap clean --user alice --older-than 1h
  cgreap clean --older-than 7d --dry-run
)",
    .flags = "user,older-than,dry-run,parsable2,noheader",
    .run = run_clean,
};

}  // namespace cgreap
