// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/name_service.h"

#include <sys/utsname.h>

#include <map>

#include "common/sys/dir.h"
#include "common/sys/program.h"

namespace cgreap {
namespace {

constexpr Duration kTimeToLookUp = 2s;
constexpr Duration kPauseAfterSilence = 1min;

// The C library's own look-ups load the node's NSS modules, which a static program cannot do.
// Empty if there is no such entry, and nothing if there was no answer.
std::optional<std::string> getent(const char* database, const std::string& key) {
    static Deadline paused_until(0ms);
    if (!paused_until.passed()) return std::nullopt;
    try {
        std::vector<std::string> command{"/usr/bin/getent", "--", database};
        if (!key.empty()) command.push_back(key);
        return output_of({command, {}, kTimeToLookUp});
    } catch (const ProgramError& error) {
        constexpr int kNoSuchEntry = 2;
        if (error.has_exited_with(kNoSuchEntry)) return "";
        return std::nullopt;
    } catch (const Error&) {
        paused_until = Deadline(kPauseAfterSilence);
        return std::nullopt;
    }
}

// The follower lives long, and accounts change.
constexpr Duration kLifeOfAnswer = 1min;

std::string look_up(const char* database, const std::string& key) {
    static std::map<std::pair<std::string, std::string>, std::string> answers;
    static Deadline expiry(kLifeOfAnswer);
    if (expiry.passed()) {
        answers.clear();
        expiry = Deadline(kLifeOfAnswer);
    }
    if (const auto known = answers.find({database, key}); known != answers.end()) return known->second;
    const auto answer = getent(database, key);
    if (!answer) throw Error("the name service failed, or did not answer within {}", format_duration(kTimeToLookUp));
    return answers[{database, key}] = *answer;
}

// Unlike split, it counts the empty fields too.
std::string_view field_of(std::string_view line, int index) {
    for (; index > 0; --index) line = split_once(line, ':').second;
    return split_once(line, ':').first;
}

}  // namespace

std::vector<Account> parse_accounts(std::string_view text) {
    std::vector<Account> accounts;
    // "NAME:PASSWORD:UID:GID:COMMENT:HOME:SHELL"
    for (const auto line : split(text, "\n")) {
        const auto uid = parse_number<Uid>(field_of(line, 2));
        const auto gid = parse_number<Gid>(field_of(line, 3));
        if (uid && gid)
            accounts.push_back({std::string(field_of(line, 0)), *uid, *gid, std::string(field_of(line, 5))});
    }
    return accounts;
}

std::optional<Account> find_account(const std::string& user) {
    const auto accounts = parse_accounts(look_up("passwd", user));
    return accounts.empty() ? std::nullopt : std::optional(accounts.front());
}

// "NAME:PASSWORD:GID:MEMBERS"
std::optional<Gid> find_group(const std::string& group) {
    return group.empty() ? std::nullopt : parse_number<Gid>(field_of(look_up("group", group), 2));
}

std::set<Gid> groups_of(const Account& account) {
    std::set<Gid> groups{account.gid};
    // "NAME GID GID..."
    const std::string answer = look_up("initgroups", account.name);
    for (const auto word : split(split_once(answer, ' ').second))
        groups.insert(parse_number<Gid>(word).value_or(account.gid));
    return groups;
}

bool has_subordinate_ids_in_directory() {
    const auto is_directory_for_subids = [](std::string_view line) {
        const auto [database, sources] = split_once(split_once(line, '#').first, ':');
        return trim(database) == "subid" && trim(sources) != "files";
    };
    const std::string nsswitch = read_file("/etc/nsswitch.conf").value_or("");
    return std::ranges::any_of(split(nsswitch, "\n"), is_directory_for_subids);
}

std::string subordinate_ids_from_directory(const std::string& user) {
    std::string lines;
    std::string answer;
    failure_of([&] { answer = output_of({{"/usr/bin/getsubids", user}, {}, kTimeToLookUp}); });
    // "INDEX: NAME FIRST COUNT"
    for (const auto line : split(answer, "\n")) {
        const auto words = split(line);
        if (words.size() == 4) lines += fmt::format("{}:{}:{}\n", user, words[2], words[3]);
    }
    return lines;
}

std::vector<Account> list_accounts() { return parse_accounts(getent("passwd", "").value_or("")); }

std::string user_name(Uid uid) {
    const auto account = value_unless_failed([&] { return find_account(to_string(uid)); }).value_or(std::nullopt);
    return account ? account->name : to_string(uid);
}

std::vector<std::string> host_aliases() {
    std::vector<std::string> names;
    // "ADDRESS NAME ALIAS..."
    const auto add_names_of = [&](const std::string& host_or_address) {
        const std::string answer = getent("hosts", host_or_address).value_or("");
        const auto words = split(split_once(answer, '\n').first);
        if (!words.empty()) names.insert(names.end(), words.begin() + 1, words.end());
    };
    add_names_of(full_host_name());

    // "ADDRESS STREAM NAME"
    const std::string addresses = getent("ahosts", full_host_name()).value_or("");
    for (const auto line : split(addresses, "\n")) {
        const auto words = split(line);
        if (words.size() >= 2 && words[1] == "STREAM") add_names_of(std::string(words[0]));
    }
    return names;
}

std::string full_host_name() {
    utsname names{};
    ::uname(&names);
    return names.nodename;
}

}  // namespace cgreap
