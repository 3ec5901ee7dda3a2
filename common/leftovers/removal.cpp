// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/removal.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/leftovers/folder_walk.h"
#include "common/leftovers/rules.h"
#include "common/leftovers/shared_memory.h"
#include "common/proc/open_files.h"
#include "common/sys/child.h"
#include "common/sys/user_rights.h"

namespace cgreap {
namespace {

constexpr Gid kNoGroup{65534};
constexpr std::size_t kMostNamedInDryRun = 10'000;
constexpr Duration kBetweenLooksForNewSteps = 10ms;

// Lives in the child process.
class LeftoverRemover {
public:
    LeftoverRemover(const RemovalTask& task, UserWatch& watch) : task_(task), watch_(watch), deadline_(task.limit) {}

    const Removal& result() const { return result_; }

    void clean_sysv_objects() {
        for (const auto& object : ipc_objects_of(task_.uid)) {
            if (!keep_going()) return;
            const bool is_of_run = was_made_within(object, task_.run);
            const bool is_proven = is_of_run && is_charged_only_to(task_.cgroups, charges_of_segment(object, owners_));
            if (!is_proven && !(was_made_within(object, task_.periods) && has_user_left())) continue;
            if (object.is_attached) {
                result_.something_waits = true;
            } else if (task_.dry_run || remove_ipc_object(object)) {
                count(result_.removed.counts.removed_ipc, LeftoverKind::ipc,
                      [&] { return ipc_object_in_words(object); });
            }
        }
    }

    void clean_folder(const std::string& path) {
        const auto mounts = read_mounts(own_pid());
        const auto top = reason_against_folder(path, mounts).empty() ? Dir::find(path) : std::nullopt;
        if (!top) return;
        // The folder may be reached through a link, which only the admin can have made.
        const std::string real_path =
            Dir::open("/proc/self/fd").read_link(std::to_string(top->fd().get())).value_or(path);
        if (!reason_against_folder(real_path, mounts).empty()) return;
        is_tmpfs_ = mount_of(mounts, real_path).value_or(Mount{}).type == "tmpfs";
        has_queues_ = path == kPosixQueues;

        const Dir folder = Dir::open(real_path);
        rights_.emplace(task_.uid, task_.periods.empty() ? kNoGroup : task_.periods.back().gid.value_or(kNoGroup));
        const auto remove = std::bind_front(&LeftoverRemover::remove_if_allowed, this);
        const FolderVisitor visitor{remove, remove, std::bind_front(&LeftoverRemover::make_writable, this),
                                    [&] { return keep_going(); }};
        const bool may_enter = cached_status(folder, ".", Links::do_not_follow).has_value();
        if (may_enter && !walk_folder(folder, mounts, visitor)) result_.was_cut_short = true;
        rights_.reset();
    }

private:
    void as_root(const std::function<void()>& work) const { rights_ ? rights_->as_root(work) : work(); }

    bool keep_going() {
        if (must_stop_ || !next_look_.passed()) return !must_stop_;
        as_root([&] { must_stop_ = deadline_.passed() || watch_.has_started_step(); });
        next_look_ = Deadline(kBetweenLooksForNewSteps);
        if (must_stop_) result_.was_cut_short = true;
        return !must_stop_;
    }

    // Found out at the first thing that depends on it, so that a job which leaves nothing costs no request.
    bool has_user_left() {
        if (!has_user_left_) {
            const auto is_users = [&](const auto& entry) {
                return entry.second.uid == task_.uid && !task_.would_be_killed.contains(entry.first);
            };
            as_root(
                [&] { has_user_left_ = std::ranges::none_of(running_processes(), is_users) && watch_.has_no_job(); });
        }
        const bool has_left = has_user_left_.value_or(false);
        if (!has_left) result_.something_waits = true;
        return has_left && keep_going();
    }

    bool is_in_use(const Dir& folder, const std::string& name, const FileStatus& file) {
        if (!in_use_) as_root([&] { in_use_.emplace(task_.would_be_killed); });
        const bool is_used = !in_use_ || in_use_->has(file.id, folder, name);
        if (is_used) result_.something_waits = true;
        return is_used;
    }

    bool goes_with_user(const FileStatus& file) {
        if (file.owner != task_.uid) return false;
        const bool is_in_time =
            has_queues_ ? was_queue_made_within(file, task_.periods) : was_made_within(file, task_.periods);
        return is_in_time && has_user_left();
    }

    bool is_proven(const Dir& folder, const std::string& name, const FileStatus& file) const {
        // Reading a file on disk charges it too, so there the charge proves nothing.
        if (!is_tmpfs_ || file.owner != task_.uid || !S_ISREG(file.mode) || !was_made_within(file, task_.run))
            return false;
        return is_charged_only_to(task_.cgroups, charges_of_file(folder, name, file, owners_));
    }

    bool remove_if_allowed(const Dir& folder, const std::string& name, const FileStatus& file) {
        if (!goes_with_user(file) && !is_proven(folder, name, file)) return false;
        if (is_in_use(folder, name, file) || !keep_going()) return false;
        const bool is_gone =
            task_.dry_run || (S_ISDIR(file.mode) ? folder.remove_dir(name) : folder.remove_file(name)) == 0;
        LeftoverCounts& counts = result_.removed.counts;
        if (is_gone)
            count(has_queues_ ? counts.removed_ipc : counts.removed_files, LeftoverKind::file,
                  [&] { return folder.path_of(name); });
        return is_gone;
    }

    // Package managers leave folders that their own user may not change.
    void make_writable(const Dir& parent, const std::string& name, const FileStatus& folder) {
        if ((folder.mode & S_IRWXU) == S_IRWXU || task_.dry_run || !goes_with_user(folder)) return;
        ::fchmodat(parent.fd().get(), name.c_str(), (folder.mode & ~static_cast<mode_t>(S_IFMT)) | S_IRWXU,
                   AT_SYMLINK_NOFOLLOW);
    }

    void count(std::uint64_t& counter, LeftoverKind kind, const std::function<std::string()>& name) {
        ++counter;
        auto& items = result_.removed.items;
        if (task_.dry_run && items.size() < kMostNamedInDryRun) items.push_back({kind, name()});
    }

    const RemovalTask& task_;
    UserWatch& watch_;
    Deadline deadline_;
    Deadline next_look_{0ms};
    PageOwners owners_{PageOwners::Pages::all};
    std::optional<UserRights> rights_;
    std::optional<FilesInUse> in_use_;
    std::optional<bool> has_user_left_;
    bool must_stop_ = false;
    bool is_tmpfs_ = false;
    bool has_queues_ = false;
    Removal result_;
};

std::string remove_in_child(const RemovalTask& task, const Settings& settings, UserWatch& watch) {
    // A child that is stuck on a stalled disk keeps this lock, so that no more of them pile up behind it.
    const auto state = task.dry_run ? std::nullopt : StateDir(settings.state_dir, settings.node_name).find_if_usable();
    const Fd lock =
        state && !state->read_only() ? state->open_file(fmt::format("{}.removal", task.uid), O_RDONLY | O_CREAT) : Fd();
    if (lock && !try_lock_until(lock, Deadline(task.limit / 4)))
        throw Error("an earlier removal for that user has not ended");

    LeftoverRemover remover(task, watch);
    std::string trouble;
    try {
        if (settings.clean_ipc) {
            remover.clean_sysv_objects();
            remover.clean_folder(kPosixQueues);
        }
        for (const auto folder : split(settings.clean_dirs, ",")) remover.clean_folder(std::string(folder));
    } catch (const Error& error) {
        trouble = error.what();
    }
    Removal result = remover.result();
    result.error = trouble;
    return to_entry("removal", result).encode() + encode(result.removed);
}

}  // namespace

std::string reason_against_folder(const std::string& folder, const std::vector<Mount>& mounts) {
    if (folder == "/") return "it is the root directory";
    const std::string type = mount_of(mounts, folder).value_or(Mount{}).type;
    if (list_has("tmpfs,ramfs,mqueue,hugetlbfs,ext2,ext3,ext4,xfs,btrfs,zfs,f2fs,overlay", type)) return "";
    return fmt::format("it is on {}, where jobs of other nodes may have files too", escape(type));
}

Removal remove_files_and_ipc(const RemovalTask& task, const Settings& settings, UserWatch& watch) {
    std::optional<std::string> text;
    try {
        text = call_in_child(Deadline(task.limit * 5 / 4 + 2s), [&] { return remove_in_child(task, settings, watch); });
    } catch (const Error& error) {
        return {.error = error.what()};
    }
    if (!text)
        return {.error = fmt::format("the removal of leftovers was not done within {}", format_duration(task.limit))};
    Removal removal = first_of_kind<Removal>(Entry::decode(*text), "removal").value_or(Removal{});
    removal.removed = decode_leftovers(*text);
    return removal;
}

}  // namespace cgreap
