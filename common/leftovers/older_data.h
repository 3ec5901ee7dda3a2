// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>

#include "common/leftovers/older_things.h"

namespace cgreap {

// Follows the user's older things through one search, to tell which new files may have their data.
class OlderData {
public:
    explicit OlderData(std::vector<OlderThing> things);

    bool has_any_data() const;
    bool has_name(const std::string& name) const { return by_name_.contains(name); }
    // Whether the user had a file at or below this path.
    bool had_file_in(const std::string& path) const;
    // Takes note of a file that the search has found. Returns whether it is one of the older ones.
    bool recognise(const Dir& folder, const std::string& name, const FileStatus& file);

    // After the search: the folders in which new files may have the data of an older one that has vanished, each
    // with that file. Its data stays in its folder if a file of its name, or one such as NAME.gz, is there now,
    // and no copy of it lies elsewhere. Otherwise it may be anywhere, and the folder is "".
    std::map<std::string, std::string> folders_with_vanished_data() const;

private:
    std::multimap<std::string, OlderThing> by_name_;
    std::map<FileId, std::set<std::string>> handles_;
    std::set<std::pair<FileId, std::string>> found_;
    std::set<std::string> succeeded_;
    std::map<Time, bool> has_copy_;  // by the time at which an older file was modified
};

}  // namespace cgreap
