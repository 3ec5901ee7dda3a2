// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/values.h"

namespace cgreap {

// LDAP and DNS can hang, so each question goes to a child process that has two seconds to answer.
// After one has gone unanswered, no more are asked for a minute.

struct Account {
    std::string name;
    Uid uid{};
    Gid gid{};
    std::string home;
};

// Lines in the form of /etc/passwd.
std::vector<Account> parse_accounts(std::string_view text);

// These take a name or a number. They give nothing if there is no such entry, and throw if there was no answer.
std::optional<Account> find_account(const std::string& user);
std::optional<Gid> find_group(const std::string& group);
std::set<Gid> groups_of(const Account& account);

// A directory such as FreeIPA can take the place of /etc/subuid. The second gives lines in the form of that file.
bool has_subordinate_ids_in_directory();
std::string subordinate_ids_from_directory(const std::string& user);
// As far as the name service lists them, and in time.
std::vector<Account> list_accounts();

// The user's name, or the number if the name service gives none.
std::string user_name(Uid uid);

// The other names under which this host is known.
std::vector<std::string> host_aliases();

// Slurm before 23.11 gives the name "nobody" when its look-up fails.
inline bool is_real_name(std::string_view name) { return !name.empty() && name != "nobody"; }

std::string full_host_name();
inline std::string short_host_name() { return std::string(split_once(full_host_name(), '.').first); }

}  // namespace cgreap
