// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/name_service.h"

#include <netdb.h>
#include <pwd.h>

#include <array>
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

std::optional<std::string> ask_name_service(const std::function<std::string()>& look_up) {
    static Deadline paused_until(0ms);
    if (!paused_until.passed()) return std::nullopt;
    try {
        auto answer = call_in_child(Deadline(kTimeToLookUp), look_up);
        if (!answer) paused_until = Deadline(kPauseAfterSilence);
        return answer;
    } catch (const Error&) {
        return std::nullopt;
    }
}

// One name on each line: the canonical name, its aliases, and the names of the host's addresses.
std::string look_up_host_aliases() {
    const std::string host = full_host_name();
    std::string names;
    if (const hostent* entry = ::gethostbyname(host.c_str())) {
        names += fmt::format("{}\n", entry->h_name);
        for (char** alias = entry->h_aliases; *alias != nullptr; ++alias) names += fmt::format("{}\n", *alias);
    }
    addrinfo* addresses = nullptr;
    if (::getaddrinfo(host.c_str(), nullptr, nullptr, &addresses) != 0) return names;
    for (const addrinfo* address = addresses; address != nullptr; address = address->ai_next) {
        std::array<char, NI_MAXHOST> name{};
        const int code =
            ::getnameinfo(address->ai_addr, address->ai_addrlen, name.data(), name.size(), nullptr, 0, NI_NAMEREQD);
        if (code == 0) names += fmt::format("{}\n", name.data());
    }
    ::freeaddrinfo(addresses);
    return names;
}

}  // namespace

std::string user_name(Uid uid) {
    static std::map<Uid, std::string> known;
    if (const auto found = known.find(uid); found != known.end()) return found->second;
    const auto name = ask_name_service([&] {
        const passwd* account = ::getpwuid(raw(uid));
        return account != nullptr ? std::string(account->pw_name) : to_string(uid);
    });
    if (!name) return to_string(uid);
    known.emplace(uid, *name);
    return *name;
}

std::vector<std::string> host_aliases() {
    const std::string names = ask_name_service(look_up_host_aliases).value_or("");
    const auto lines = split(names, "\n");
    return {lines.begin(), lines.end()};
}

}  // namespace cgreap
