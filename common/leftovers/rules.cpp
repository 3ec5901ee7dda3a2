// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/rules.h"

#include <sys/stat.h>

#include <algorithm>

#include "common/base/text.h"

namespace cgreap {

namespace {

// Within the second in which a period starts, only its list of older objects tells what came first.
bool was_made_in_second(Time second, const std::string& key, std::span<const Period> periods) {
    return std::ranges::any_of(periods, [&](const Period& period) {
        const bool is_in_time =
            std::chrono::floor<std::chrono::seconds>(period.start) <= second && second <= period.end;
        return is_in_time && !list_has(period.older_ipc, key);
    });
}

}  // namespace

bool is_spared(Uid uid, std::string_view name, std::string_view spare_users) {
    if (is_system_account(uid)) return true;
    // Slurm before 23.11 gives the name "nobody" when its look-up fails.
    const bool is_name_known = name != to_string(uid) && name != "nobody";
    return std::ranges::any_of(split(spare_users, ", "), [&](std::string_view listed) {
        if (const auto number = parse_number<Uid>(listed)) return *number == uid;
        return !is_name_known || same_ignoring_case(listed, name);
    });
}

bool was_made_within(const FileStatus& file, std::span<const Period> periods) {
    if (periods.empty()) return false;
    // Where the filesystem does not say when a file was made, its oldest time has to do.
    const Time made = file.born.value_or(std::min({file.accessed, file.modified, file.changed}));
    const auto has_it = [&](const Period& period) { return period.start <= made && made <= period.end; };
    if (std::ranges::none_of(periods, has_it)) return false;
    // A folder's times change as it is emptied, and it goes only if it is empty.
    if (S_ISDIR(file.mode)) return true;
    return (file.born ? file.modified : file.changed) <= periods.back().end;
}

bool was_made_within(const IpcObject& object, std::span<const Period> periods) {
    return was_made_in_second(object.changed, key_of(object), periods);
}

bool was_queue_made_within(const FileStatus& queue, std::span<const Period> periods) {
    return was_made_in_second(queue.changed, key_of_posix_queue(queue.id.inode), periods);
}

bool is_charged_only_to(const std::set<CgroupId>& job, const BytesByCgroup& charges) {
    return !charges.empty() &&
           std::ranges::all_of(charges, [&](const auto& charge) { return job.contains(charge.first); });
}

bool is_proven_stray(const StrayFacts& facts) {
    if (!facts.began_during_run || facts.may_name_another_job) return false;
    return facts.names_this_job || facts.is_in_jobs_session || facts.holds_jobs_device || facts.has_proven_parent;
}

bool is_allowed_daemon(const Process& process, std::string_view allowed) {
    constexpr std::size_t kLongestCommand = 15;
    return std::ranges::any_of(split(allowed, ","), [&](std::string_view entry) {
        const auto [name, uid] = split_once(trim(entry), ':');
        const bool account_fits = uid.empty() ? is_system_account(process.uid) : parse_number<Uid>(uid) == process.uid;
        return account_fits && name.substr(0, kLongestCommand) == process.command;
    });
}

}  // namespace cgreap
