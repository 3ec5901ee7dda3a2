// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/older_data.h"

#include "common/base/text.h"
#include "common/proc/mounts.h"

namespace cgreap {

OlderData::OlderData(std::vector<OlderThing> things) {
    for (auto& thing : things) {
        handles_[thing.id].insert(thing.handle);
        if (thing.has_data) has_copy_[thing.modified] = false;
        std::string name = thing.name;
        by_name_.emplace(std::move(name), std::move(thing));
    }
}

bool OlderData::has_any_data() const {
    return std::ranges::any_of(by_name_, [](const auto& named) { return named.second.has_data; });
}

bool OlderData::had_file_in(const std::string& path) const {
    for (auto at = by_name_.lower_bound(path); at != by_name_.end() && at->first.starts_with(path); ++at) {
        if (!at->second.is_folder && is_within(at->first, path)) return true;
    }
    return false;
}

bool OlderData::recognise(const Dir& folder, const std::string& name, const FileStatus& file) {
    const FileId id = file.id;
    if (by_name_.empty()) return false;
    if (const auto handles = handles_.find(id); handles != handles_.end()) {
        std::string handle = handle_of(folder, name);
        if (handles->second.contains(handle)) {
            found_.emplace(id, std::move(handle));
            return true;
        }
    }
    if (!S_ISREG(file.mode) || file.size == Bytes{}) return false;
    bool is_successor = false;
    for (std::string path = folder.path_of(name);; path.resize(path.rfind('.'))) {
        if (has_name(path)) {
            succeeded_.insert(path);
            is_successor = true;
        }
        if (!list_has("gz,bz2,xz,zst,lz4,zip,tar,tgz", path.substr(path.rfind('.') + 1))) break;
    }
    if (!is_successor && has_copy_.contains(file.modified)) has_copy_[file.modified] = true;
    return false;
}

std::map<std::string, std::string> OlderData::folders_with_vanished_data() const {
    std::map<std::string, std::string> folders;
    for (const auto& [path, thing] : by_name_) {
        if (!thing.has_data || found_.contains({thing.id, thing.handle})) continue;
        const bool is_in_its_folder = succeeded_.contains(path) && !has_copy_.at(thing.modified);
        folders.emplace(is_in_its_folder ? dir_name(path) : "", path);
    }
    return folders;
}

}  // namespace cgreap
