// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <unistd.h>

#include "common/leftovers/inventory.h"
#include "tests/unit/simulated_slurm.h"
#include "tests/unit/testing.h"

namespace cgreap {

// Only root can give a file to a simulated user, or take that user's rights to remove it.
inline bool can_act_as_users() { return ::geteuid() == 0; }

// A real folder for CleanDirs, and what the users have made in it.
class SimulatedFiles {
public:
    explicit SimulatedFiles(SimulatedSlurm& slurm) : slurm_(slurm) {
        std::filesystem::permissions(folder_.path(), std::filesystem::perms::all | std::filesystem::perms::sticky_bit);
        for (const Uid uid : {kAlice, kBob}) make_tree(uid).why_it_must_stay = "it is older than each job";
    }

    const std::string& path() const { return folder_.path(); }
    std::size_t removed_trees() const { return made_ - trees_.size(); }

    void make_tree_in_job(Uid uid) {
        Tree& tree = make_tree(uid);
        if (!slurm_.chance(6)) return;
        give(tree.parts.front() + "/sub/data", uid == kAlice ? kBob : kAlice);
        tree.why_it_must_stay = "it has another user's file";
    }

    // Called before each change of a job, so the jobs are still as they were when a tree went.
    void look_for_harm() {
        std::erase_if(trees_, [&](const Tree& tree) {
            const auto parts_left = std::ranges::count_if(tree.parts, is_there);
            if (parts_left == std::ssize(tree.parts)) return false;
            if (parts_left > 0) slurm_.harms.emplace_back("a part of a tree was removed");
            if (slurm_.has_running_job(tree.uid)) slurm_.harms.emplace_back("a tree went while its user had a job");
            if (!tree.why_it_must_stay.empty()) slurm_.harms.push_back("a tree went, though " + tree.why_it_must_stay);
            return true;
        });
    }

private:
    struct Tree {
        Uid uid{};
        std::vector<std::string> parts;  // the top first
        std::string why_it_must_stay;
    };

    static bool is_there(const std::string& path) {
        struct stat status {};
        return ::lstat(path.c_str(), &status) == 0;
    }

    static void give(const std::string& path, Uid uid) {
        if (can_act_as_users()) REQUIRE(::lchown(path.c_str(), raw(uid), raw(uid)) == 0);
    }

    // The kernel dates a file by a clock that can be a tick behind. With the two pauses, each run begins clearly before
    // or clearly after all parts of a tree.
    Tree& make_tree(Uid uid) {
        std::this_thread::sleep_for(12ms);
        const std::string name = fmt::format("tree{}", ++made_);
        const std::string top = fmt::format("{}/{}", path(), name);
        std::filesystem::create_directories(top + "/sub");
        Tree tree{uid, {top, top + "/sub"}};
        for (const char* file : {"/sub/data", "/marker"}) tree.parts.push_back(folder_.write(name + file, ""));
        // A removal that followed this link would reach the first of the older trees.
        tree.parts.push_back(top + "/link");
        std::filesystem::create_directory_symlink("../tree1", tree.parts.back());
        for (const auto& part : tree.parts) give(part, uid);
        std::this_thread::sleep_for(2ms);
        return trees_.emplace_back(std::move(tree));
    }

    SimulatedSlurm& slurm_;
    ScratchFolder folder_;
    std::vector<Tree> trees_;
    std::size_t made_ = 0;
};

}  // namespace cgreap
