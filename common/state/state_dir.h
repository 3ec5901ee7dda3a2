// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "common/sys/dir.h"

namespace cgreap {

// Each health check renews this file, so that doctor knows of one that cron or NHC runs.
inline constexpr const char* kHealthStamp = "health.stamp";

// This file says that a job's directory has gone with some of its cache not freed.
inline constexpr const char* kPassedOverStamp = "passed-over.stamp";

// StateDir/NODE. It may be missing, full, read-only or deleted at any time, so it is opened anew for each use.
class StateDir {
public:
    StateDir(std::string parent, std::string node) : parent_(std::move(parent)), node_(std::move(node)) {}

    std::string path() const { return parent_ + "/" + node_; }

    // Both throw if anyone but root could have written there: a forged mark would get a live job killed.
    std::optional<Dir> find() const;
    Dir create() const;
    Dir create_parent() const;

    // Makes an empty file, unless it is there.
    void create_stamp(const std::string& name) const;

    // Nothing if it is missing, or cannot be read or trusted.
    std::optional<Dir> find_if_usable() const;
    std::optional<Dir> find_parent_if_usable() const;
    std::optional<std::string> read(const std::string& name) const;

    // When each file with this ending was changed, by its name without the ending.
    std::map<std::string, Time> files_ending_in(std::string_view ending) const;
    void remove_if_there(const std::string& name) const;

private:
    std::optional<Dir> find_parent() const;
    bool is_checked(const struct stat& status) const;

    std::string parent_;
    std::string node_;
    // The folder that has passed the check. Copies of this object share it, so that a process checks once.
    using Inode = std::optional<std::pair<dev_t, ino_t>>;
    std::shared_ptr<Inode> checked_inode_ = std::make_shared<Inode>();
};

// Replaces a file in one step.
void replace_file(const Dir& dir, const std::string& name, std::string_view text, mode_t mode = 0600);

void append_to_file(const Dir& dir, const std::string& name, std::string_view text);

// How long ago a file was changed. After the clock is stepped back, a time in the future counts by its distance too.
Duration age_of(Time modified);

// Orders the changes that span several files. Goes ahead after a second: nobody may hold up a job's launch.
Dir lock_briefly(Dir dir);

}  // namespace cgreap
