// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include <map>
#include <set>

#include "common/memory/account.h"
#include "common/proc/mounts.h"
#include "common/proc/open_files.h"
#include "common/proc/services.h"
#include "common/sys/child.h"

namespace cgreap {
namespace {

class NamelessSearch {
public:
    std::vector<NamelessHolder> run() {
        for (const auto& mount : read_mounts(own_pid())) named_types_.emplace(mount.device, mount.type);
        for_each_file_use([&](const FileUse& use) {
            if (std::exchange(pid_, use.pid) != use.pid) begin_process();
            if (is_wanted_) add_file(use);
        });

        std::vector<NamelessHolder> holders;
        for (const auto& [pid, size] : sizes_) {
            const auto process = size >= mib(1) ? read_process(pid) : std::nullopt;
            if (process) holders.push_back({*process, size});
        }
        std::ranges::stable_sort(holders, std::greater{}, &NamelessHolder::size);
        keep_first(holders, kMostDetails);
        return holders;
    }

private:
    // Jobs and containers are in the account under their own names.
    void begin_process() {
        const auto memberships = read_memberships(pid_);
        is_wanted_ = !is_in_some_job(memberships) && container_of(memberships).empty();
        if (!is_wanted_ || !has_other_namespace(pid_, "mnt")) return;
        const auto mounts = read_mounts(pid_);
        for (const auto& mount : mounts) {
            if (named_types_.contains(mount.device)) continue;
            if (is_reachable_tmpfs(mount, mounts))
                add_whole_tmpfs(mount.device, fmt::format("/proc/{}/root{}", pid_, mount.point));
            counted_devices_.insert(mount.device);
        }
    }

    // False for the kernel's own tmpfs, which has each memfd and tells no size.
    bool add_whole_tmpfs(dev_t device, const std::string& path) {
        struct statfs figures {};
        if (counted_devices_.contains(device) || ::statfs(path.c_str(), &figures) != 0) return true;
        if (figures.f_type == TMPFS_MAGIC && figures.f_blocks == 0) return false;
        counted_devices_.insert(device);
        if (figures.f_type == TMPFS_MAGIC)
            sizes_[pid_] += Bytes{(figures.f_blocks - figures.f_bfree) * page_size().count};
        return true;
    }

    void add_file(const FileUse& use) {
        const FileId id = use.file.id;
        const auto named = named_types_.find(id.device);
        const bool is_mounted = named != named_types_.end();
        if (is_mounted ? named->second != "tmpfs" || !use.path.ends_with(" (deleted)") : major(id.device) != 0) return;
        // ipcs names these.
        if (use.path.starts_with("/SYSV")) return;

        std::string link = fmt::format("/proc/{}/fd/{}", pid_, use.descriptor);
        if (use.is_mapped) link = fmt::format("/proc/{}/map_files/{}", pid_, use.addresses);
        if (!use.is_mapped && use.descriptor.empty()) link = fmt::format("/proc/{}/cwd", pid_);
        const auto file = cached_status(proc_, link, Links::follow);
        if (!file || file->id != id || (!is_mounted && add_whole_tmpfs(id.device, link))) return;
        if (counted_files_.insert(id).second) sizes_[pid_] += file->allocated;
    }

    Dir proc_ = Dir::open("/proc");
    std::map<dev_t, std::string> named_types_;
    std::set<dev_t> counted_devices_;
    std::set<FileId> counted_files_;
    std::map<Pid, Bytes> sizes_;
    Pid pid_{};
    bool is_wanted_ = false;
};

}  // namespace

std::vector<NamelessHolder> find_nameless_holders() {
    const auto search = [] { return NamelessSearch().run(); };
    return call_in_child(Deadline(2s), search).value_or(std::vector<NamelessHolder>{});
}

}  // namespace cgreap
