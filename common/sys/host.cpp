// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/host.h"

#include <pwd.h>
#include <sys/utsname.h>

#include <csignal>
#include <cstdlib>
#include <map>

#include "common/base/text.h"

namespace cgreap {

std::string environment_value(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

std::string short_host_name() {
    utsname names{};
    ::uname(&names);
    return std::string(split_once(names.nodename, '.').first);
}

void refuse_suspension() {
    for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU}) (void)std::signal(signal, SIG_IGN);
}

std::string user_name(Uid uid) {
    static std::map<Uid, std::string> known;
    const auto [entry, is_new] = known.try_emplace(uid);
    if (is_new) {
        const passwd* account = ::getpwuid(raw(uid));
        entry->second = account != nullptr ? account->pw_name : to_string(uid);
    }
    return entry->second;
}

}  // namespace cgreap
