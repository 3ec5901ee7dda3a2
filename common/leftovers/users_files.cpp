// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/users_files.h"

#include <sys/stat.h>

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
