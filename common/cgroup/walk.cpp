// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/walk.h"

#include <cerrno>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"

namespace cgreap {
namespace {

class Descent {
public:
    explicit Descent(const Dir& top) : top_(top) {
        auto children = top.subdirectories();
        levels_.push_back({{}, std::move(children)});
    }

    const Dir& here() const { return below_top_ ? *below_top_ : top_; }
    bool at_top() const { return levels_.size() == 1; }

    std::optional<DirEntry> next_child() {
        auto& unvisited = levels_.back().unvisited;
        if (unvisited.empty()) return std::nullopt;
        DirEntry entry = std::move(unvisited.back());
        unvisited.pop_back();
        return entry;
    }

    bool enter(const DirEntry& entry) {
        auto child = here().child(entry);
        if (!child) return false;
        auto children = child->subdirectories();
        levels_.push_back({entry, std::move(children)});
        below_top_ = std::move(child);
        return true;
    }

    // Returns the name of the directory that was left.
    std::string leave() {
        std::string name = std::move(levels_.back().entry.name);
        levels_.pop_back();
        if (at_top()) {
            below_top_.reset();
            return name;
        }
        below_top_ = here().parent();
        if (here().status().st_ino != levels_.back().entry.inode) {
            throw Error(fmt::format("{} moved during the walk", excerpt(here().path(), 400)));
        }
        return name;
    }

private:
    struct Level {
        DirEntry entry;
        std::vector<DirEntry> unvisited;
    };

    const Dir& top_;
    std::optional<Dir> below_top_;
    std::vector<Level> levels_;
};

}  // namespace

void for_each_cgroup(const Dir& top, const std::function<void(const Dir&)>& visit) {
    visit(top);
    for (Descent descent(top);;) {
        if (const auto child = descent.next_child()) {
            if (descent.enter(*child)) visit(descent.here());
        } else if (descent.at_top()) {
            return;
        } else {
            descent.leave();
        }
    }
}

bool remove_cgroup(const Dir& parent, const std::string& name, std::size_t& removed) {
    const int code = parent.remove_dir(name);
    if (code == EBUSY) return false;
    parent.check(code, "remove", name);
    if (code == 0) ++removed;
    return true;
}

void remove_cgroups_below(const Dir& top, std::size_t& removed, std::size_t most) {
    for (Descent descent(top); removed < most;) {
        if (const auto child = descent.next_child()) {
            // Most cgroups have no children, and an rmdir that fails costs less than a listing of the control files.
            if (!remove_cgroup(descent.here(), child->name, removed)) descent.enter(*child);
        } else if (descent.at_top()) {
            return;
        } else {
            const std::string name = descent.leave();
            remove_cgroup(descent.here(), name, removed);
        }
    }
}

}  // namespace cgreap
