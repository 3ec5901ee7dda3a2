// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/walk.h"

#include <fcntl.h>

#include <climits>

#include "common/sys/error.h"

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
    FolderWalk(const Dir& top, const FolderVisitor& visitor) : top_(top), visitor_(visitor) {}

    bool run() {
        list_new_level("", id_of(top_));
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
    const Dir& here() const { return below_top_ ? *below_top_ : top_; }

    void list_new_level(const std::string& name, FileId id) {
        // A new access time would keep systemd-tmpfiles from ever finding the folder old.
        ::fcntl(here().fd().get(), F_SETFL, O_NOATIME);
        Level& level = levels_.emplace_back(Level{name, id});
        visitor_.on_folder(here());
        here().for_each_entry([&](DirEntry entry, bool is_listed_as_folder) {
            if (visitor_.on_entry(here(), entry, is_listed_as_folder)) level.subfolders.push_back(std::move(entry));
            return visitor_.keep_going();
        });
    }

    void go_down(const DirEntry& entry) {
        const FileId id{levels_.back().id.device, entry.inode};
        auto child = child_unless_replaced(here(), entry.name);
        if (!child || id_of(*child) != id) {
            has_seen_all_ = false;
            return;
        }
        below_top_ = std::move(child);
        list_new_level(entry.name, id);
    }

    // False if the folder has been moved, so that its parent is no longer the one that the walk came from.
    bool go_up() {
        const std::string left = std::move(levels_.back().name);
        levels_.pop_back();
        below_top_ = here().parent(path_of_level());
        if (id_of(here()) != levels_.back().id) return false;
        visitor_.after_folder(here(), left);
        return true;
    }

    // A Dir stops extending its path at some depth, so the way back up cannot be read from it.
    std::string path_of_level() const {
        std::string path = top_.path();
        for (std::size_t i = 1; i < levels_.size() && path.size() <= PATH_MAX; ++i) path += "/" + levels_[i].name;
        return path;
    }

    const Dir& top_;
    const FolderVisitor& visitor_;
    std::optional<Dir> below_top_;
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

void for_each_folder(const Dir& top, const std::function<void(const Dir&)>& visit) {
    walk_folder(top, {[](const Dir&, const DirEntry&, bool is_folder) { return is_folder; }, visit});
}

}  // namespace cgreap
