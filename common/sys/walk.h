// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/dir.h"

namespace cgreap {

struct FolderVisitor {
    // Returns whether the walk is to enter the entry. Some filesystems do not say in a listing which are folders.
    std::function<bool(const Dir& folder, const DirEntry& entry, bool is_listed_as_folder)> on_entry;
    // Called before a folder is listed, and that includes the top.
    std::function<void(const Dir& folder)> on_folder = [](const Dir&) {};
    // Called when the walk has come back out of a folder.
    std::function<void(const Dir& parent, const std::string& name)> after_folder = [](const Dir&, const std::string&) {
    };
    std::function<void()> before_opening = [] {};
    std::function<bool()> keep_going = [] { return true; };
};

// Visits what is below a folder or a cgroup, which users may write to. It follows no link, enters no mount, and takes
// two descriptors at any depth. Returns false if it has not seen all: it was stopped, or a folder was moved or replaced
// meanwhile.
bool walk_folder(const Dir& top, const FolderVisitor& visitor);

// The folder that an entry leads to. Nothing if that is gone, has been replaced or is a mount.
std::optional<Dir> enter_folder(const Dir& parent, const DirEntry& entry);

// Goes down from `top` to a path below it, one step at a time and following no link.
std::optional<Dir> open_below(const Dir& top, std::string_view path);

// Visits a folder and all the folders below it, parents first. For a filesystem whose listings say which are folders.
void for_each_folder(const Dir& top, const std::function<void(const Dir&)>& visit);

}  // namespace cgreap
