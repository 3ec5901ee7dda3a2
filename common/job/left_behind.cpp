// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/left_behind.h"

#include "common/job/phrases.h"
#include "common/proc/sysv_ipc.h"
#include "common/settings/spared_users.h"
#include "common/sys/name_service.h"
#include "common/sys/walk.h"

namespace cgreap {
namespace {

// One step at a time and without following links, since the user may have put anything in the path's way.
bool is_file_there(const Leftover& file, const std::vector<Mount>& mounts) {
    const auto mount = mount_of(mounts, file.name);
    if (!mount || !is_reachable_tmpfs(*mount, mounts)) return false;
    const auto open_folder = [&] { return open_below(Dir::open(mount->point), dir_name(file.name)); };
    const auto folder = value_unless_failed(open_folder).value_or(std::nullopt);
    const auto status = folder ? local_status(*folder, std::string(base_name(file.name))) : std::nullopt;
    return status && status->id.inode == file.identity;
}

std::uint64_t& count_of_kind(LeftoverCounts& counts, LeftoverKind kind) {
    if (kind == LeftoverKind::process) return counts.strays;
    return kind == LeftoverKind::device_holder ? counts.device_holders : counts.files;
}

bool is_there(const Leftover& item, const std::vector<Mount>& mounts) {
    if (item.kind == LeftoverKind::file) return is_file_there(item, mounts);
    if (item.kind == LeftoverKind::ipc) {
        const auto objects = ipc_objects_of(static_cast<Uid>(item.identity));
        return std::ranges::any_of(objects,
                                   [&](const IpcObject& object) { return ipc_object_in_words(object) == item.name; });
    }
    const auto process = item.pid ? read_process(*item.pid) : std::nullopt;
    return process && process->has_memory && read_start_time(process->pid) == Duration(item.identity);
}

}  // namespace

LeftoverList still_there(LeftoverList list) {
    const auto mounts = read_mounts(own_pid());
    std::erase_if(list.items, [&](const Leftover& item) {
        if (is_there(item, mounts)) return false;
        std::uint64_t& count = count_of_kind(list.counts, item.kind);
        count -= std::min<std::uint64_t>(count, 1);
        list.counts.bytes = list.counts.bytes - item.size;
        return true;
    });
    LeftoverCounts named;
    for (const auto& item : list.items) ++count_of_kind(named, item.kind);
    for (const auto kind : {LeftoverKind::file, LeftoverKind::process, LeftoverKind::device_holder}) {
        if (count_of_kind(named, kind) == 0) count_of_kind(list.counts, kind) = 0;
    }
    if (list.counts.files == 0) list.counts.bytes = {};
    return list;
}

std::map<std::string, LeftoverCounts> jobs_with_leftovers(const Node& node) {
    std::map<std::string, LeftoverCounts> jobs;
    for (const auto& [job, list] : stored_leftovers(node.state())) {
        const LeftoverCounts counts = still_there(list).counts;
        if (counts.has_any()) jobs.emplace(job, counts);
    }
    return jobs;
}

void forget_gone_leftovers(const Node& node) {
    for (const auto& [job, list] : stored_leftovers(node.state())) {
        if (!still_there(list).counts.has_any()) node.state().remove_if_possible(kLeftoversFile, job);
    }
}

LeftoverList leftovers_still_there(const Store& state, const std::string& job) {
    return still_there(state.load(kLeftoversFile, job).value_or(LeftoverList{}));
}

std::map<std::string, LeftoverList> stored_leftovers(const Store& state) {
    std::map<std::string, LeftoverList> lists;
    for (const auto& [job, changed] : state.list(kLeftoversFile))
        lists.emplace(job, state.load(kLeftoversFile, job).value_or(LeftoverList{}));
    return lists;
}

void store_leftovers(const Store& state, const std::string& job, const LeftoverList& list) {
    constexpr std::size_t kMostLists = 256;
    const auto stored = state.list(kLeftoversFile);
    const auto changed = [](const auto& file) { return file.second; };
    if (stored.size() >= kMostLists) state.remove(kLeftoversFile, std::ranges::min_element(stored, {}, changed)->first);
    state.save(kLeftoversFile, list, job);
}

std::string advice_to_clean(const Settings& settings, const std::string& user, const std::set<std::string>& folders,
                            bool has_ipc) {
    const auto is_cleaned = [&](const std::string& folder) { return list_has(settings.clean_dirs, folder); };
    std::string command = "cgreap clean --user " + shell_word(user);
    if (!std::ranges::all_of(folders, is_cleaned))
        command += " -o CleanDirs=" + shell_word(join(std::vector(folders.begin(), folders.end()), ","));
    if (has_ipc && !settings.clean_ipc) command += " -o CleanIPC=yes";
    if (settings.dry_run) command += " -o DryRun=no";
    return fmt::format("run {}, which removes all that user's unused files, even those of a running job", command);
}

std::string advice_on_leftovers(const Config& config, const Outcome& job, const LeftoverList& list) {
    if (list.counts.files == 0) {
        const bool could_have_killed = list.counts.strays > 0 && config.settings.kill_strays == StrayPolicy::no;
        return could_have_killed ? "end those processes, and set KillStrays=job for later jobs"
                                 : "end those processes if nobody needs them";
    }
    const auto is_user_spared = [&] { return !job.uid || is_spared(*job.uid, job.user, config); };
    if (value_unless_failed(is_user_spared).value_or(true) || !job.uid) return "remove them with rm or ipcrm";

    const auto mounts = read_mounts(own_pid());
    std::set<std::string> folders;
    bool has_ipc = false;
    for (const auto& item : list.items) {
        if (item.kind == LeftoverKind::ipc) has_ipc = true;
        if (item.kind == LeftoverKind::file) folders.insert(mount_of(mounts, item.name).value_or(Mount{}).point);
    }
    return advice_to_clean(config.settings, is_real_name(job.user) ? job.user : user_name(*job.uid), folders, has_ipc);
}

}  // namespace cgreap
