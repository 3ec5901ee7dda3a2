// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/folder_walk.h"

#include <sys/stat.h>

#include <climits>
#include <set>

#include "common/base/error.h"
#include "common/base/text.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostSubfolders = 100'000;

// A folder on the way from the top to where the walk is.
struct Level {
    std::string name;
    FileStatus status;
    std::vector<DirEntry> subfolders;  // those that are still to be entered
    bool is_emptied = true;
};

class FolderWalk {
public:
    FolderWalk(const Dir& top, const std::vector<Mount>& mounts, const FolderVisitor& visitor)
        : visitor_(visitor), here_(top.reopen()) {
        for (const auto& mount : mounts) {
            if (mount.point != top.path() && is_within(mount.point, top.path()))
                mount_names_.emplace(base_name(mount.point));
        }
    }

    bool run() {
        const auto status = cached_status(here_, ".", Links::do_not_follow);
        if (!status) return true;
        list_new_level("", *status);
        while (visitor_.keep_going()) {
            auto& subfolders = levels_.back().subfolders;
            if (subfolders.empty() && levels_.size() == 1) return has_seen_all_;
            if (subfolders.empty()) {
                if (!go_up()) return false;
                continue;
            }
            const DirEntry entry = std::move(subfolders.back());
            subfolders.pop_back();
            if (!go_down(entry)) levels_.back().is_emptied = false;
        }
        return false;
    }

private:
    // Even a look at a mount can hang. It is known by its name alone, since the folders above it can be renamed.
    std::optional<FileStatus> status_unless_mounted(const DirEntry& entry) const {
        if (mount_names_.contains(entry.name)) return std::nullopt;
        const auto status = cached_status(here_, entry.name, Links::do_not_follow);
        const bool is_as_listed = status && status->id == FileId{levels_.front().status.id.device, entry.inode};
        return is_as_listed ? status : std::nullopt;
    }

    void list_new_level(const std::string& name, const FileStatus& status) {
        Level& level = levels_.emplace_back(Level{name, status});
        here_.for_each_entry([&](DirEntry entry, bool is_directory) {
            const auto file = is_directory ? std::nullopt : status_unless_mounted(entry);
            // Some filesystems do not say in a listing which entries are folders.
            const bool is_folder = is_directory || (file && S_ISDIR(file->mode));
            if (is_folder && level.subfolders.size() < kMostSubfolders) {
                level.subfolders.push_back(std::move(entry));
            } else if (is_folder) {
                has_seen_all_ = level.is_emptied = false;
            } else if (!file || !visitor_.on_file(here_, entry.name, *file)) {
                level.is_emptied = false;
            }
            return visitor_.keep_going();
        });
    }

    bool go_down(const DirEntry& entry) {
        const auto status = status_unless_mounted(entry);
        if (!status) return false;
        if (visitor_.before_folder) visitor_.before_folder(here_, entry.name, *status);
        try {
            auto child = here_.child(entry);
            // Without the right to search it, the walk could not come back up.
            if (!child || child->status().st_dev != status->id.device ||
                !cached_status(*child, ".", Links::do_not_follow))
                return false;
            here_ = std::move(*child);
        } catch (const SystemError& error) {
            if (error.code() != EACCES && error.code() != ENOTDIR && error.code() != ELOOP) throw;
            return false;
        }
        list_new_level(entry.name, *status);
        return true;
    }

    // False if the folder has been moved, so that its parent is no longer the one that the walk came from.
    bool go_up() {
        const Level left = std::move(levels_.back());
        levels_.pop_back();
        const auto parent = cached_status(here_, "..", Links::do_not_follow);
        if (!parent || parent->id != levels_.back().status.id) return false;
        here_ = here_.parent(path_of_level());
        const bool is_gone =
            left.is_emptied && visitor_.on_emptied_folder && visitor_.on_emptied_folder(here_, left.name, left.status);
        if (!is_gone) levels_.back().is_emptied = false;
        return true;
    }

    // A Dir stops extending its path at some depth, so the way back up cannot be read from it.
    std::string path_of_level() const {
        std::string path = top_path_;
        for (std::size_t i = 1; i < levels_.size() && path.size() <= PATH_MAX; ++i) path += "/" + levels_[i].name;
        return path;
    }

    const FolderVisitor& visitor_;
    Dir here_;
    std::string top_path_ = here_.path();
    std::set<std::string> mount_names_;
    std::vector<Level> levels_;
    bool has_seen_all_ = true;
};

}  // namespace

bool walk_folder(const Dir& top, const std::vector<Mount>& mounts, const FolderVisitor& visitor) {
    return FolderWalk(top, mounts, visitor).run();
}

}  // namespace cgreap
