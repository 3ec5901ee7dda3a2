// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/host.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <set>
#include <thread>

#include "common/base/text.h"
#include "common/sys/dir.h"

namespace cgreap {

std::string environment_value(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

const std::string& boot_id() {
    static const std::string id(trim(read_file("/proc/sys/kernel/random/boot_id").value_or("")).substr(0, 8));
    return id;
}

std::string full_host_name() {
    utsname names{};
    ::uname(&names);
    return names.nodename;
}

std::string short_host_name() { return std::string(split_once(full_host_name(), '.').first); }

void leave_mount_namespace() {
    const Fd of_init(::open("/proc/1/ns/mnt", O_RDONLY | O_CLOEXEC));
    ::setns(of_init.get(), CLONE_NEWNS);
}

void refuse_suspension() {
    for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU}) (void)std::signal(signal, SIG_IGN);
}

Bytes page_size() { return {static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE))}; }

void yield_cpu_to_jobs() {
    constexpr int kNicest = 19;
    ::setpriority(PRIO_PROCESS, 0, kNicest);
    // Where the kernel groups processes by session, it is the session's niceness that counts.
    if (::setsid() > 0) Dir::open("/proc/self").write("autogroup", std::to_string(kNicest));
}

unsigned count_cpus() {
    static const unsigned cpus = std::max(std::thread::hardware_concurrency(), 1U);
    return cpus;
}

std::size_t count_cores() {
    std::set<std::string> cores;
    for (const auto& file : expand_glob("/sys/devices/system/cpu/cpu[0-9]*/topology/thread_siblings_list")) {
        cores.insert(read_file(file).value_or(""));
    }
    return cores.size();
}

}  // namespace cgreap
