// SPDX-License-Identifier: GPL-2.0-or-later
#include <array>
#include <limits>

#include "common/job/log_lines.h"
#include "common/job/phrases.h"
#include "common/report/log_tally.h"
#include "common/sys/name_service.h"
#include "epilog/render/json.h"
#include "epilog/render/output.h"

namespace cgreap {
namespace {

constexpr std::size_t kNamesInTable = 3;
constexpr std::size_t kNamesInJson = 10;
constexpr std::size_t kRowsInTable = 10;

// One of the figures, as a number in the unit of its JSON field.
struct Measure {
    const char* title;
    const char* field;
    std::uint64_t (*of)(const Figures&);
    std::string (*text)(std::uint64_t) = [](std::uint64_t count) { return std::to_string(count); };
};

constexpr Measure kStuckJobsMeasure{"stuck jobs", "stuck_jobs", [](const Figures& all) { return all.stuck_jobs; }};
constexpr Measure kDrainsMeasure{"drains", "drains", [](const Figures& all) { return all.drains; }};
constexpr Measure kOutOfServiceMeasure{
    "out of service", "out_of_service_seconds",
    [](const Figures& all) { return static_cast<std::uint64_t>(all.out_of_service / 1s); },
    [](std::uint64_t seconds) { return format_duration(std::chrono::seconds(seconds)); }};

std::string size_text(std::uint64_t count) { return to_string(Bytes{count}); }

constexpr Measure kJobsMeasure{"jobs", "jobs", [](const Figures& all) { return all.jobs; }};
constexpr Measure kRemovedSizeMeasure{"space freed", "removed_bytes",
                                      [](const Figures& all) { return all.removed_size.count; }, size_text};
constexpr Measure kRemovedFilesMeasure{"files removed", "removed_files",
                                       [](const Figures& all) { return all.removed_files; }};

// A dry run predicts the first of these.
constexpr std::size_t kPredictedMeasures = 6;
constexpr std::array kMeasures{
    kJobsMeasure,
    Measure{"memory freed", "reclaimed_bytes", [](const Figures& all) { return all.reclaimed.count; }, size_text},
    Measure{"processes killed", "killed_processes", [](const Figures& all) { return all.killed_processes; }},
    kRemovedFilesMeasure,
    Measure{"IPC objects removed", "removed_ipc", [](const Figures& all) { return all.removed_ipc; }},
    kRemovedSizeMeasure,
    Measure{"shared memory left", "left_shmem_bytes", [](const Figures& all) { return all.shared_left.count; },
            size_text},
    Measure{"OOM kills at a job's limit", "limit_oom_kills",
            [](const Figures& all) { return all.oom_kills - all.node_oom_kills; }},
    Measure{"victims of a node's OOM", "node_oom_kills", [](const Figures& all) { return all.node_oom_kills; }},
    Measure{"failed cleanups", "failed_cleanups", [](const Figures& all) { return all.failed_cleanups; }},
    kStuckJobsMeasure,
    kDrainsMeasure,
    kOutOfServiceMeasure};
// For people the two kinds are not added up, since a node's victim is not to blame.
constexpr Measure kAllOomKillsMeasure{"", "oom_kills", [](const Figures& all) { return all.oom_kills; }};

const Figures& figures_in(const Figures& figures) { return figures; }
const Figures& figures_in(const FigureShares& shares) { return shares.total; }

// The entries of a map that have the most of a figure. Equal ones go by name, so that the order is always the same.
template <class Map>
auto top_entries(const Map& map, const Measure& measure, std::size_t most) {
    const auto amount = [&](const auto* entry) { return measure.of(figures_in(entry->second)); };
    std::vector<const typename Map::value_type*> entries;
    for (const auto& entry : map) {
        if (amount(&entry) > 0) entries.push_back(&entry);
    }
    std::ranges::sort(entries, [&](const auto* a, const auto* b) {
        return amount(a) != amount(b) ? amount(a) > amount(b) : a->first < b->first;
    });
    keep_first(entries, most);
    return entries;
}

std::string logged_mount(const std::string& mount) { return mount == "unknown" ? "" : unescape(mount); }

Cell total_cell(const FigureShares& shares, const Measure& measure) { return {measure.text(measure.of(shares.total))}; }

Cell top_cell(const FigureShares::ByName& shares, const Measure& measure) {
    std::vector<std::string> tops;
    for (const auto* entry : top_entries(shares, measure, kNamesInTable))
        tops.push_back(fmt::format("{} {}", unescape(entry->first), measure.text(measure.of(entry->second))));
    return {join(tops, ", ")};
}

Table figures_table(const FigureShares& all, const char* title, std::span<const Measure> measures) {
    Table table({{title}, {"TOTAL", kRight}, {"TOP USERS"}, {"TOP NODES"}});
    for (const Measure& measure : measures)
        table.add(
            {{measure.title}, total_cell(all, measure), top_cell(all.users, measure), top_cell(all.nodes, measure)});
    return table;
}

// The largest first, and then those with the most files.
auto top_folders(const LogSummary& summary, std::size_t most) {
    auto folders = top_entries(summary.dry_run_folders, kRemovedFilesMeasure, summary.dry_run_folders.size());
    std::ranges::stable_sort(folders, std::greater{},
                             [](const auto* entry) { return entry->second.total.removed_size; });
    keep_first(folders, most);
    return folders;
}

Table folders_table(const LogSummary& summary) {
    Table table({{"WOULD GO FROM"}, {"FILES", kRight}, {"SIZE", kRight}, {"TOP USERS"}});
    for (const auto* entry : top_folders(summary, kRowsInTable)) {
        const auto& [folder, shares] = *entry;
        const Measure& share = shares.total.removed_size > Bytes{} ? kRemovedSizeMeasure : kRemovedFilesMeasure;
        table.add({{unescape(folder)},
                   total_cell(shares, kRemovedFilesMeasure),
                   total_cell(shares, kRemovedSizeMeasure),
                   top_cell(shares.users, share)});
    }
    return table;
}

Table stuck_jobs_table(const LogSummary& summary) {
    const Measure& jobs = kStuckJobsMeasure;
    Table table({{"STUCK ON"}, {"MOUNT"}, {"JOBS", kRight}, {"TOP USERS"}, {"TOP NODES"}});
    for (const auto* entry : top_entries(summary.stuck, jobs, kRowsInTable)) {
        const auto& [place, shares] = *entry;
        table.add({{place.first},
                   {logged_mount(place.second)},
                   total_cell(shares, jobs),
                   top_cell(shares.users, jobs),
                   top_cell(shares.nodes, jobs)});
    }
    return table;
}

Table drains_table(const LogSummary& summary) {
    Table table({{"DRAINED FOR"}, {"DRAINS", kRight}, {"TIME", kRight}, {"TOP NODES"}});
    for (const auto* entry : top_entries(summary.drains, kDrainsMeasure, kRowsInTable)) {
        const auto& [reason, shares] = *entry;
        table.add({{unescape(reason)},
                   total_cell(shares, kDrainsMeasure),
                   total_cell(shares, kOutOfServiceMeasure),
                   top_cell(shares.nodes, kDrainsMeasure)});
    }
    return table;
}

void print_log_summary_notes(const LogSummary& summary) {
    if (!summary.still_drained.empty())
        print("No resume is logged for {}, so the time counts until now: {}\n",
              counted(summary.still_drained.size(), "node"), excerpt(join(summary.still_drained, ",")));
    if (summary.untimed_drains > 0)
        print("The time leaves out {} whose start is unknown.\n", counted(summary.untimed_drains, "drain"));
    if (summary.is_approximate)
        print("The log has more than cgreap can remember, so the figures may be off. Use fewer files or --since.\n");
    print("{} could not be read.\n", counted(summary.unreadable_lines, "line"));
}

Json top_json(const FigureShares::ByName& shares, const Measure& measure) {
    Json tops = Json::array();
    for (const auto* entry : top_entries(shares, measure, kNamesInJson))
        tops.push_back({{"name", unescape(entry->first)}, {"value", measure.of(entry->second)}});
    return tops;
}

void put_measure(Json& object, const FigureShares& shares, const Measure& measure) {
    object[measure.field] = {{"total", measure.of(shares.total)},
                             {"users", top_json(shares.users, measure)},
                             {"nodes", top_json(shares.nodes, measure)}};
}

Json stuck_jobs_json(const LogSummary& summary) {
    Json rows = Json::array();
    for (const auto* entry : top_entries(summary.stuck, kStuckJobsMeasure, summary.stuck.size())) {
        const auto& [place, shares] = *entry;
        rows.push_back({{"cause", place.first}, {"mount", json_of(logged_mount(place.second))}});
        put_measure(rows.back(), shares, kStuckJobsMeasure);
    }
    return rows;
}

Json drains_json(const LogSummary& summary) {
    Json rows = Json::array();
    for (const auto* entry : top_entries(summary.drains, kDrainsMeasure, summary.drains.size())) {
        const auto& [reason, shares] = *entry;
        rows.push_back({{"reason", unescape(reason)}});
        put_measure(rows.back(), shares, kDrainsMeasure);
        put_measure(rows.back(), shares, kOutOfServiceMeasure);
    }
    return rows;
}

Json dry_run_json(const LogSummary& summary) {
    Json json{{"folders", Json::array()}};
    for (const Measure& measure : std::span(kMeasures).first(kPredictedMeasures))
        put_measure(json, summary.dry_run, measure);
    for (const auto* entry : top_folders(summary, summary.dry_run_folders.size())) {
        Json& row = json["folders"].emplace_back(Json{{"folder", unescape(entry->first)}});
        put_measure(row, entry->second, kRemovedFilesMeasure);
        put_measure(row, entry->second, kRemovedSizeMeasure);
    }
    return json;
}

std::size_t count_nodes(const LogSummary& summary) {
    FigureShares::ByName nodes = summary.all.nodes;
    nodes.insert(summary.dry_run.nodes.begin(), summary.dry_run.nodes.end());
    return nodes.size();
}

Json log_time_json(std::optional<Time> time) { return time ? Json(time->time_since_epoch() / 1s) : Json(); }

void print_log_summary_text(const LogSummary& summary, const Options& options) {
    if (summary.first_line && summary.last_line && count_nodes(summary) == 0) {
        print("From {} to {}, there is no job{}.\n", format_time(*summary.first_line), format_time(*summary.last_line),
              options.user ? " of " + escape(*options.user) : "");
    } else if (summary.first_line && summary.last_line) {
        print("From {} to {}, on {}.\n", format_time(*summary.first_line), format_time(*summary.last_line),
              counted(count_nodes(summary), "node"));
    } else {
        print("cgreap has no line{}.\n", summary.since ? " since " + format_time(*summary.since) : " there");
    }
    if (!summary.all.nodes.empty()) print("\n{}\n", figures_table(summary.all, "FIGURE", kMeasures).render(options));
    const auto predicted = std::span(kMeasures).first(kPredictedMeasures);
    if (!summary.dry_run.nodes.empty())
        print("\n{}\n", figures_table(summary.dry_run, "WITHOUT DRYRUN", predicted).render(options));
    if (!summary.dry_run_folders.empty()) print(folders_table(summary).render(options) + "\n");
    if (!summary.stuck.empty()) print(stuck_jobs_table(summary).render(options) + "\n");
    if (!summary.drains.empty()) print(drains_table(summary).render(options) + "\n");
    print_log_summary_notes(summary);
}

void print_log_summary_json(const LogSummary& summary, const std::vector<std::string>& files, const std::string& node) {
    Json document{{"files", files},
                  {"since", log_time_json(summary.since)},
                  {"first_line", log_time_json(summary.first_line)},
                  {"last_line", log_time_json(summary.last_line)}};
    for (const Measure& measure : kMeasures) put_measure(document, summary.all, measure);
    put_measure(document, summary.all, kAllOomKillsMeasure);
    document["stuck_by_cause"] = stuck_jobs_json(summary);
    document["drains_by_reason"] = drains_json(summary);
    document["still_drained"] = summary.still_drained;
    document["untimed_drains"] = summary.untimed_drains;
    document["dry_run_jobs"] = summary.dry_run.total.jobs;
    document["dry_run"] = dry_run_json(summary);
    document["unreadable_lines"] = summary.unreadable_lines;
    document["approximate"] = summary.is_approximate;
    print_json(node, std::move(document));
}

std::optional<Time> start_of_period(const Options& options, Time now) {
    if (!options.since) return std::nullopt;
    const auto since = parse_since(*options.since, now);
    if (since) return since;
    throw UsageError("--since takes a time such as 12h, 30d or 2026-01-31, not \"{}\"", excerpt(*options.since));
}

// Whoever can read the log may be unable to read the settings. But a setting on the command line must be right.
Settings settings_for_report(const Invocation& invocation) {
    const bool is_given = !invocation.settings_file.empty() || !invocation.overrides.empty();
    return is_given ? load_config(invocation).settings : load_usable_config(invocation).settings;
}

std::vector<std::string> files_of_slurmds_log(const std::string& log) {
    if (log.empty())
        throw Error("no SlurmdLogFile is set; name a file, or run journalctl -t cgreap -o short-iso | cgreap report -");
    auto files = log_with_rotated_files(log);
    if (files.empty()) throw SystemError(ENOENT, "read", log);
    return files;
}

int run_report(const Options& options) {
    const Time now = wall_clock();
    LogTally tally(start_of_period(options, now), now);
    if (options.user) tally.count_only(field_value(*options.user));
    const Settings settings = settings_for_report(options.invocation);
    const ReadingHost here{short_host_name(), settings.node_name};
    const auto files = options.operands.empty() ? files_of_slurmds_log(settings.log_file) : options.operands;

    std::vector<std::string> read_files;
    for (const auto& file : files) {
        if (has_other_compression(file)) {
            warn(fmt::format("{} is left out; unpack it into cgreap report -", escape(file)));
            continue;
        }
        LogPrefixReader prefixes(here, now);
        const auto add = [&](std::string_view line, bool is_whole) { tally.add(prefixes.read(line), is_whole); };
        // One damaged rotated file should not hide the others. A file that was named, and the log itself, must be read.
        const bool is_rotated = options.operands.empty() && file != settings.log_file;
        const auto error = failure_of([&] {
            for_each_log_line(file, add);
            if (const auto complaint = prefixes.complaint_about_format())
                throw Error("{} {}", file == "-" ? "standard input" : escape(file), *complaint);
        });
        const bool leaves_nothing = read_files.empty() && file == files.back();
        if (error && (!is_rotated || leaves_nothing)) throw Error(*error);
        error ? warn(*error) : read_files.push_back(file);
    }

    const LogSummary summary = std::move(tally).finish();
    options.json ? print_log_summary_json(summary, read_files, here.node) : print_log_summary_text(summary, options);
    return read_files.size() == files.size() ? kAllWell : kFoundTrouble;
}

}  // namespace

const Command kReportCommand{
    .name = "report",
    .summary = "add up what cgreap has done, by user, cause and node",
    .help = R"(Usage: cgreap report [--since TIME] [--user NAME] [FILE...]

Adds up cgreap's log lines. Without FILE it reads slurmd's log and its rotated files.
A FILE may be in the format of slurmd, syslog, journalctl -o short-iso or clush, and may be gzipped
if its name ends in .gz. "-" is standard input.

      --since TIME  count only from then on: 90m, 12h, 30d, 2w, 2026-01-31 or 2026-01-31T08:00:00
  -u, --user NAME   count only that user's jobs

Exits with 0 when every file was read, 1 when a file was left out, 2 when it could not run.
)",
    .flags = "since,user",
    .most_operands = std::numeric_limits<std::size_t>::max(),
    .needs_root = false,
    .run = run_report,
};

}  // namespace cgreap
