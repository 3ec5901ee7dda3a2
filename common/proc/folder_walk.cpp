// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/folder_walk.h"

#include <fcntl.h>

#include <cerrno>
#include <climits>

#include "common/base/error.h"
#include "common/base/text.h"

namespace cgreap {
namespace {

FileId id_of(const Dir& folder) {
    const auto status = folder.status();
    return {status.st_dev, status.st_ino};
}

std::optional<Dir> child_unless_replaced(const Dir& parent, const std::string& name) {
    try {
        return parent.child(name);
    } catch (const SystemError& error) {
        // A file, a link or a user's FUSE mount has taken the name.
        if (error.code() != ENOTDIR && error.code() != ELOOP && error.code() != EACCES) throw;
        return std::nullopt;
    }
}

// A folder on the way from the top to where the walk is.
struct Level {
    std::string name;
    FileId id;
    std::vector<DirEntry> subfolders;  // those that are still to be entered
};

class FolderWalk {
public:
    FolderWalk(const Dir& top, const FolderVisitor& visitor) : visitor_(visitor), here_(top.reopen()) {}

    bool run() {
        list_new_level("");
        while (visitor_.keep_going()) {
            auto& subfolders = levels_.back().subfolders;
            if (subfolders.empty() && levels_.size() == 1) return has_seen_all_;
            visitor_.before_opening();
            if (subfolders.empty()) {
                if (!go_up()) return false;
                continue;
            }
            const DirEntry entry = std::move(subfolders.back());
            subfolders.pop_back();
            go_down(entry);
        }
        return false;
    }

private:
    void list_new_level(const std::string& name) {
        // A new access time would keep systemd-tmpfiles from ever finding the folder old.
        ::fcntl(here_.fd().get(), F_SETFL, O_NOATIME);
        Level& level = levels_.emplace_back(Level{name, id_of(here_)});
        visitor_.on_folder(here_);
        here_.for_each_entry([&](DirEntry entry, bool is_listed_as_folder) {
            if (visitor_.on_entry(here_, entry, is_listed_as_folder)) level.subfolders.push_back(std::move(entry));
            return visitor_.keep_going();
        });
    }

    void go_down(const DirEntry& entry) {
        auto child = enter_folder(here_, entry);
        if (!child) {
            has_seen_all_ = false;
            return;
        }
        here_ = std::move(*child);
        list_new_level(entry.name);
    }

    // False if the folder has been moved, so that its parent is no longer the one that the walk came from.
    bool go_up() {
        const std::string left = std::move(levels_.back().name);
        levels_.pop_back();
        here_ = here_.parent(path_of_level());
        if (id_of(here_) != levels_.back().id) return false;
        visitor_.after_folder(here_, left);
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
    std::vector<Level> levels_;
    bool has_seen_all_ = true;
};

}  // namespace

bool walk_folder(const Dir& top, const FolderVisitor& visitor) { return FolderWalk(top, visitor).run(); }

std::optional<Dir> enter_folder(const Dir& parent, const DirEntry& entry) {
    auto child = child_unless_replaced(parent, entry.name);
    if (child && id_of(*child) != FileId{id_of(parent).device, entry.inode}) return std::nullopt;
    return child;
}

std::optional<Dir> open_below(const Dir& top, std::string_view path) {
    std::optional<Dir> folder = top.reopen();
    for (const auto step : split(path.substr(std::min(top.path().size(), path.size())), "/")) {
        if (folder) folder = child_unless_replaced(*folder, std::string(step));
    }
    return folder;
}

MountPoints::MountPoints(const std::vector<Mount>& mounts, std::set<std::string> also) : paths_(std::move(also)) {
    for (const auto& mount : mounts) paths_.insert(mount.point);
    for (const auto& path : paths_) names_.emplace(base_name(path));
}

bool MountPoints::has(const Dir& folder, const std::string& name) const {
    if (!names_.contains(name)) return false;
    // A path that long is not known in full.
    return folder.path().size() > PATH_MAX || paths_.contains(normal_path(folder.path_of(name)));
}

std::optional<FileStatus> MountPoints::status_of(const Dir& folder, const DirEntry& entry) const {
    const auto status = has(folder, entry.name) ? std::nullopt : local_status(folder, entry.name);
    return status && status->id.inode == entry.inode ? status : std::nullopt;
}

}  // namespace cgreap
