// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/rules.h"

#include <sys/stat.h>

#include <algorithm>

#include "common/base/format.h"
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

bool is_in_periods(Time time, std::span<const Period> periods) {
    const auto period = std::ranges::lower_bound(periods, time, {}, &Period::end);
    return period != periods.end() && period->start <= time;
}

Time time_of_making(const FileStatus& file) {
    return file.born.value_or(std::min({file.accessed, file.modified, file.changed}));
}

bool was_made_within(const FileStatus& file, std::span<const Period> periods) {
    if (!is_in_periods(time_of_making(file), periods)) return false;
    // A folder's own time of change is passed over, because each file in it is judged by itself.
    if (S_ISDIR(file.mode)) return true;
    // Users can date a file tomorrow, but only the kernel sets the time of its last change.
    const Time written = file.born ? std::min(file.modified, file.changed) : file.changed;
    return written <= periods.back().end;
}

bool was_put_in_within(FileStatus file, std::span<const Period> periods) {
    if (!file.born) file.accessed = file.modified = file.changed;
    return was_made_within(file, periods);
}

bool may_have_been_unpacked_within(const FileStatus& folder, std::span<const Period> periods) {
    // A new entry in an older folder sets both times alike.
    return !folder.born && folder.modified != folder.changed && is_in_periods(folder.changed, periods);
}

bool was_made_within(const IpcObject& object, std::span<const Period> periods) {
    return was_made_in_second(object.changed, key_of(object), periods);
}

bool was_queue_made_within(const FileStatus& queue, std::span<const Period> periods) {
    return was_made_in_second(queue.changed, key_of_posix_queue(queue.id.inode), periods);
}

bool is_user_manager(const Process& process, const std::vector<Membership>& memberships) {
    if (!list_has("systemd,(sd-pam),dbus-daemon,dbus-broker,dbus-broker-lau", process.command)) return false;
    const std::string service = fmt::format("/user@{}.service/", process.uid);
    return std::ranges::any_of(memberships, [&](const Membership& place) {
        return contains(place.path, service) &&
               list_has("init.scope,dbus.service,dbus-broker.service", base_name(place.path));
    });
}

std::string container_of(const std::vector<Membership>& memberships) {
    constexpr std::size_t kDigitsOfId = 64;
    constexpr std::size_t kDigitsShown = 12;
    for (const auto& place : memberships) {
        if (contains(place.path, "/user.slice/")) continue;
        // "/system.slice/docker-ID.scope" or "/docker/ID"
        for (const auto word : split(place.path, "/-.:")) {
            if (word.size() == kDigitsOfId && word.find_first_not_of("0123456789abcdef") == std::string_view::npos)
                return std::string(word.substr(0, kDigitsShown));
        }
    }
    return "";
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
