// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/proc/mounts.h"
#include "common/sys/name_service.h"

namespace cgreap {

// The path without the links in it, as far as they are on local filesystems.
std::string resolve_local_links(std::string path, const std::vector<Mount>& mounts);

// /home, and the homes of those accounts that are no system accounts, without links.
std::set<std::string> homes_of(const std::vector<Account>& accounts, const std::vector<Mount>& mounts);

// Why a folder of CleanDirs is not cleaned. Empty if it is. The paths have no links in them.
std::string reason_against_folder(const std::string& folder, const std::set<std::string>& homes,
                                  const std::vector<Mount>& mounts);

// The folders of CleanDirs that are cleaned of this user's files, without links. Throws if the name service is silent.
std::set<std::string> folders_to_clean(std::string_view clean_dirs, Uid uid);

}  // namespace cgreap
