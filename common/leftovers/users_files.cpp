// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/users_files.h"

#include "common/sys/name_service.h"
#include "common/sys/walk.h"

namespace cgreap {
namespace {

// The right is given as the bit that others have for it, such as S_IWOTH.
bool has_right(const FileStatus& folder, mode_t right, const FileSearch& search) {
    if (search.ids.includes(folder.owner) || (folder.mode & right) != 0) return true;
    if ((folder.mode & (right << 3U)) == 0) return false;
    return search.gid.value_or(folder.group) == folder.group || search.ids.is_in_group(folder.group);
}

bool may_have_files_of_user(const FileStatus& folder, const FileSearch& search) {
    return folder.changed >= search.since && has_right(folder, S_IWOTH, search);
}

bool is_worth_entering(const FileStatus& folder, const FileSearch& search) {
    if (!has_right(folder, S_IXOTH, search)) return false;
    // An admin's folder may have one for each user in it.
    if (!is_system_account(folder.owner) && !has_right(folder, S_IWOTH, search)) return false;
    // Each subfolder adds a link. Filesystems that do not count so give 1.
    const bool may_have_subfolders = folder.links != 2;
    return may_have_subfolders || may_have_files_of_user(folder, search);
}

}  // namespace

std::vector<IdRange> parse_subordinate_ids(std::string_view text, Uid uid, std::string_view name) {
    std::vector<IdRange> own;
    std::vector<IdRange> of_others;
    // "OWNER:FIRST:COUNT"
    for (const auto line : split(text, "\n")) {
        const auto fields = split(trim(line), ":");
        if (fields.size() != 3 || fields[0].starts_with('#')) continue;
        const auto first = parse_number<std::uint32_t>(fields[1]);
        const auto count = parse_number<std::uint32_t>(fields[2]);
        const bool is_own = fields[0] == name || parse_number<Uid>(fields[0]) == uid;
        if (first && count) (is_own ? own : of_others).push_back({*first, *count});
    }
    std::erase_if(own, [&](const IdRange& range) {
        return std::ranges::any_of(of_others, [&](const IdRange& other) {
            return other.first < range.first + range.count && range.first < other.first + other.count;
        });
    });
    return own;
}

const std::vector<IdRange>& UserIds::subordinate() const {
    if (subordinate_) return *subordinate_;
    const bool is_in_directory = has_subordinate_ids_in_directory();
    std::string text = is_in_directory ? "" : read_file("/etc/subuid").value_or("");
    if (text.empty() && !is_in_directory) return subordinate_.emplace();

    const std::string name = is_real_name(known_name_) ? known_name_ : user_name(uid_);
    if (is_in_directory) text = subordinate_ids_from_directory(name);
    return subordinate_.emplace(parse_subordinate_ids(text, uid_, name));
}

bool UserIds::includes(Uid id) const {
    if (id == uid_) return true;
    const auto has_id = [&](const IdRange& range) {
        return range.first <= raw(id) && raw(id) < range.first + range.count;
    };
    if (is_system_account(id) || std::ranges::none_of(subordinate(), has_id)) return false;
    if (!is_account_.contains(id)) is_account_.emplace(id, find_account(to_string(id)).has_value());
    return !is_account_.at(id);
}

bool UserIds::is_in_group(Gid gid) const {
    if (!groups_) {
        const auto account = find_account(to_string(uid_));
        groups_ = account ? groups_of(*account) : std::set<Gid>{};
    }
    return groups_->contains(gid);
}

bool UserIds::may_have_process() const { return cgreap::may_have_process(uid_) || !subordinate().empty(); }

bool for_each_file_of_user(const Dir& top, const MountPoints& mounts, const FileSearch& search,
                           const UsersFileVisitor& visit) {
    bool is_writable = false;
    bool may_have_files = false;
    bool may_replace_others = false;
    FolderVisitor visitor{.keep_going = search.keep_going};
    visitor.on_folder = [&](const Dir& folder) {
        const auto status = local_status(folder, ".");
        is_writable = status && has_right(*status, S_IWOTH, search);
        may_replace_others = status && is_writable && (status->mode & S_ISVTX) == 0;
        may_have_files = status && may_have_files_of_user(*status, search);
    };
    visitor.on_entry = [&](const Dir& folder, const DirEntry& entry, bool is_listed_as_folder) {
        const auto status = may_have_files || is_listed_as_folder ? mounts.status_of(folder, entry) : std::nullopt;
        if (!status) return false;
        const bool is_own = is_writable && search.ids.includes(status->owner);
        if (is_own && !visit(folder, entry, *status)) return false;
        if (!is_own && may_replace_others) search.on_replaceable(folder, entry, *status);
        return S_ISDIR(status->mode) && is_worth_entering(*status, search);
    };
    return walk_folder(top, visitor);
}

}  // namespace cgreap
