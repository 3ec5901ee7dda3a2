// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>

#include "common/proc/mounts.h"

namespace cgreap {

struct IdRange {
    std::uint64_t first = 0;
    std::uint64_t count = 0;

    bool operator==(const IdRange&) const = default;
};

// The user's ranges in the text of /etc/subuid, but for those that overlap somebody else's.
std::vector<IdRange> parse_subordinate_ids(std::string_view text, Uid uid, std::string_view name);

// A user's own uid, and the subordinate ones under which that user's containers run.
class UserIds {
public:
    // The name is looked up if it is empty and is needed.
    UserIds(Uid uid, std::string known_name) : uid_(uid), known_name_(std::move(known_name)) {}

    Uid uid() const { return uid_; }

    // A subordinate id that is also an account's uid is that account's. Throws if the name service does not answer.
    bool includes(Uid id) const;

    // The name service is asked at the first need, and this throws if it does not answer. The second asks nobody.
    bool is_in_group(Gid gid) const;
    std::set<Gid> known_groups() const { return groups_.value_or(std::set<Gid>{}); }
    // False if no process has one of these ids.
    bool may_have_process() const;

private:
    const std::vector<IdRange>& subordinate() const;

    Uid uid_;
    std::string known_name_;
    mutable std::optional<std::vector<IdRange>> subordinate_;
    mutable std::optional<std::set<Gid>> groups_;
    mutable std::map<Uid, bool> is_account_;
};

struct FileSearch {
    const UserIds& ids;
    std::optional<Gid> gid;  // the job's; without it, the user may be in any group
    Time since;              // in a folder that was last changed before this, only the subfolders are visited
    std::function<bool()> keep_going = [] { return true; };
    // Called for each file or folder of another user's that this user could replace.
    std::function<void(const Dir&, const DirEntry&, const FileStatus&)> on_replaceable = [](const auto&...) {};
};

// Returns whether the search is to go into the entry, if that is a folder.
using UsersFileVisitor = std::function<bool(const Dir& folder, const DirEntry& entry, const FileStatus& status)>;

// Visits the user's files and folders below `top`, wherever that user may make and remove them. So it passes over
// another user's tree without a look inside. Returns false if it has not seen all.
bool for_each_file_of_user(const Dir& top, const MountPoints& mounts, const FileSearch& search,
                           const UsersFileVisitor& visit);

}  // namespace cgreap
