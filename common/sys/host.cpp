// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/host.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "common/sys/dir.h"
#include "common/sys/error.h"

namespace cgreap {

std::string environment_value(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

const std::string& boot_id() {
    static const std::string id(trim(read_file("/proc/sys/kernel/random/boot_id").value_or("")).substr(0, 8));
    return id;
}

Bytes page_size() { return {static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE))}; }

unsigned count_cpus() {
    static const unsigned cpus = std::max(std::thread::hardware_concurrency(), 1U);
    return cpus;
}

std::map<dev_t, std::string> devices_matching(const std::vector<std::string>& patterns) {
    std::map<dev_t, std::string> devices;
    for (const auto& pattern : patterns) {
        for (const auto& path : expand_glob(pattern)) {
            struct stat status {};
            if (::stat(path.c_str(), &status) == 0 && S_ISCHR(status.st_mode)) devices.emplace(status.st_rdev, path);
        }
    }
    return devices;
}

std::string read_proc_file(Pid pid, std::string_view name) {
    try {
        const std::string path = fmt::format("/proc/{}/{}", pid, name);
        const bool is_one_record = list_has("comm,status,stat,cgroup", name);
        return (is_one_record ? read_short_file(path) : read_file(path)).value_or("");
    } catch (const SystemError& error) {
        // Having no descriptor or memory left must not pass for "no such process".
        if (error.is_shortage()) throw;
        return "";
    }
}

Pid own_pid() { return Pid{::getpid()}; }

dev_t parse_device_number(std::string_view text, int base) {
    const auto [major_number, minor_number] = split_once(trim(text), ':');
    return makedev(parse_number<unsigned>(major_number, base).value_or(0),
                   parse_number<unsigned>(minor_number, base).value_or(0));
}

}  // namespace cgreap
