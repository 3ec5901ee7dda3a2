// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/name_service.h"

#include <map>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"
#include "common/sys/child.h"
#include "common/sys/host.h"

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
        return run_command({"/usr/bin/getent", database, key}, {}, kTimeToLookUp);
    } catch (const CommandError&) {
        return "";
    } catch (const Error&) {
        paused_until = Deadline(kPauseAfterSilence);
        return std::nullopt;
    }
}

}  // namespace

std::string user_name(Uid uid) {
    static std::map<Uid, std::string> known;
    if (const auto found = known.find(uid); found != known.end()) return found->second;
    const auto account = getent("passwd", to_string(uid));
    if (!account) return to_string(uid);
    const auto name = split_once(*account, ':').first;
    return known[uid] = name.empty() ? to_string(uid) : std::string(name);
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

}  // namespace cgreap
