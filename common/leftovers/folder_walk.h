// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>

#include "common/proc/mounts.h"
#include "common/sys/file_status.h"

namespace cgreap {

struct FolderVisitor {
    // Each returns whether the entry is gone.
    std::function<bool(const Dir& parent, const std::string& name, const FileStatus& status)> on_file;
    // Called after all that was in the folder has gone.
    std::function<bool(const Dir& parent, const std::string& name, const FileStatus& status)> on_emptied_folder;
    std::function<void(const Dir& parent, const std::string& name, const FileStatus& status)> before_folder;
    std::function<bool()> keep_going;
};

// Visits what is below a folder that users write to. It follows no link and enters no mount, passes over what it may
// not read, and takes two descriptors at any depth. Returns false if it did not come to the end: it was stopped, a
// folder was moved while it was inside, or one had over 100,000 folders in it.
bool walk_folder(const Dir& top, const std::vector<Mount>& mounts, const FolderVisitor& visitor);

}  // namespace cgreap
