// SPDX-License-Identifier: GPL-2.0-or-later
// Small behaviours for test jobs that a shell cannot have.

#include <dlfcn.h>
#include <fcntl.h>
#include <mqueue.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "common/cgroup/roots.h"
#include "common/sys/host.h"
#include "tests/tools/fuse_stall.h"

namespace cgreap {
namespace {

using Arguments = std::vector<std::string>;

std::size_t mebibytes(const std::string& text) { return mib(std::stoul(text)).count; }

void say(const std::string& line) { write_all(STDOUT_FILENO, line + "\n"); }

[[noreturn]] void stay_ready() {
    say("ready");
    while (true) ::pause();
}

std::span<char> map_file(const std::string& path) {
    const Fd file(::open(path.c_str(), O_RDONLY));
    const auto size = static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END));
    void* const start = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
    if (start == MAP_FAILED) throw SystemError(errno, "map", path);
    return {static_cast<char*>(start), size};
}

// FILE: maps every page, and stays.
void map(const Arguments& arguments) {
    const auto pages = map_file(arguments.at(0));
    for (std::size_t at = 0; at < pages.size(); at += page_size().count) (void)*static_cast<volatile char*>(&pages[at]);
    stay_ready();
}

// FILE: takes page after page until it is killed. The file has the number of bytes that it got.
void grow(const Arguments& arguments) {
    const Fd file(::open(arguments.at(0).c_str(), O_WRONLY | O_CREAT, 0644));
    const std::size_t most = mib(1024).count;
    auto* const pages =
        static_cast<volatile char*>(::mmap(nullptr, most, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    ::madvise(const_cast<char*>(pages), most, MADV_NOHUGEPAGE);
    for (std::size_t got = 0; got < most; got += page_size().count) {
        pages[got] = 1;
        const std::string text = got % kib(16).count == 0 ? fmt::format("{:10}", got) : "";
        if (!text.empty() && ::pwrite(file.get(), text.data(), text.size(), 0) < 0) return;
    }
}

// FILE: locks it in memory, and stays.
void lock(const Arguments& arguments) {
    const auto pages = map_file(arguments.at(0));
    if (::mlock(pages.data(), pages.size()) != 0) throw SystemError(errno, "lock", arguments[0]);
    stay_ready();
}

// MIB: takes that much in huge pages, gives back all but a page of each, and stays. The kernel then counts the rest
// nowhere, and frees it when its shrinkers run.
void shrinkable(const Arguments& arguments) {
    const std::size_t huge = mib(2).count;
    auto* const start = static_cast<char*>(std::aligned_alloc(huge, mebibytes(arguments.at(0))));
    ::madvise(start, mebibytes(arguments[0]), MADV_HUGEPAGE);
    for (std::size_t at = 0; at < mebibytes(arguments[0]); at += huge) {
        *static_cast<volatile char*>(start + at) = 1;
        ::madvise(start + at + page_size().count, huge - page_size().count, MADV_DONTNEED);
    }
    stay_ready();
}

// FILE: prints how many of its bytes are in the page cache.
void cached(const Arguments& arguments) {
    const auto pages = map_file(arguments.at(0));
    std::vector<unsigned char> resident((pages.size() + page_size().count - 1) / page_size().count);
    if (::mincore(pages.data(), pages.size(), resident.data()) != 0) throw SystemError(errno, "mincore", arguments[0]);
    const auto count = std::ranges::count_if(resident, [](unsigned flags) { return (flags & 1U) != 0; });
    say(std::to_string(static_cast<std::size_t>(count) * page_size().count));
}

// MIB [stay]: uses that much anonymous memory.
void use(const Arguments& arguments) {
    const auto size = mebibytes(arguments.at(0));
    void* const start = ::mmap(nullptr, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw SystemError(errno, "allocate", arguments[0]);
    for (std::size_t at = 0; at < size; at += page_size().count) static_cast<volatile char*>(start)[at] = 1;
    if (arguments.size() > 1) stay_ready();
}

// MIB: leaves a System V segment behind.
void sysv(const Arguments& arguments) {
    const auto size = mebibytes(arguments.at(0));
    const int segment = ::shmget(IPC_PRIVATE, size, 0600);
    if (segment < 0) throw SystemError(errno, "create", "a segment");
    std::memset(::shmat(segment, nullptr, 0), 1, size);
}

// FILE MIB: on SIGUSR1 dirties all of it and exits. Through a mapping, since a close would wait for the NFS server.
void dirty(const Arguments& arguments) {
    const auto size = mebibytes(arguments.at(1));
    void* start = MAP_FAILED;
    if (const Fd file(::open(arguments[0].c_str(), O_RDWR | O_CREAT, 0644)); file) {
        write_all(file.get(), std::string(size, 'x'));
        start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file.get(), 0);
    }
    if (start == MAP_FAILED) throw SystemError(errno, "map", arguments[0]);
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wanted, nullptr);
    say("ready");
    sigwaitinfo(&wanted, nullptr);
    std::memset(start, 'y', size);
}

// CGROUP: joins it, and forks for as long as its pids.max allows, and again whenever there is room.
void forkbomb(const Arguments& arguments) {
    const Dir cgroup = Dir::open(arguments.at(0));
    if (!cgroup.read_number("pids.max")) throw Error("a fork bomb needs a cgroup with pids.max set");
    cgroup.check(cgroup.write("cgroup.procs", "0"), "join", "cgroup.procs");
    (void)std::signal(SIGCHLD, SIG_IGN);
    while (true) {
        if (::fork() < 0) ::usleep(5000);
    }
}

// [MILLISECONDS]: forks and exits that often, or every two, for a minute.
void hop(const Arguments& arguments) {
    const std::chrono::milliseconds pause(arguments.empty() ? 2 : std::stoi(arguments[0]));
    for (const Deadline end(1min); !end.passed(); std::this_thread::sleep_for(pause)) {
        if (::fork() != 0) ::_exit(0);
    }
}

// PROCESSES [COUNT FILE]: leaves that many processes asleep, each of which has the file open COUNT times.
void crowd(const Arguments& arguments) {
    std::vector<Fd> files(arguments.size() > 1 ? std::stoul(arguments[1]) : 0);
    for (Fd& file : files) {
        file = Fd(::open(arguments.at(2).c_str(), O_RDONLY));
        if (!file) throw SystemError(errno, "open", arguments[2]);
    }
    struct alignas(16) Stack : std::array<char, 8192> {};
    for (auto left = std::stoul(arguments.at(0)); left > 0; --left) {
        // Sharing their memory, 30,000 of them fit into a small guest.
        auto* const stack = new Stack;
        const auto sleep_for_ever = [](void* /*unused*/) {
            return static_cast<int>(::syscall(SYS_ppoll, nullptr, 0, nullptr, nullptr, 0));
        };
        if (::clone(sleep_for_ever, stack->end(), CLONE_VM | CLONE_FILES | SIGCHLD, nullptr) < 0)
            throw SystemError(errno, "start", "a process");
    }
    ::_exit(0);
}

// CGROUP DEPTH: makes a chain of cgroups with long names, and stays in the last.
void nest(const Arguments& arguments) {
    const std::string name(200, 'd');
    std::optional<Dir> here = Dir::open(arguments.at(0));
    for (auto depth = std::stoul(arguments.at(1)); depth > 0 && here; --depth) {
        here->check(here->make_dir(name, 0755), "create", name);
        here = here->child(name);
    }
    if (!here) throw Error("the chain was removed");
    // A new v1 cpuset takes no task until it has CPUs, and is of no more interest than the others.
    here->write("cgroup.procs", "0");
    stay_ready();
}

// FILE: removes the directories that it lists, and nothing more. No sweep can be faster.
void remove_listed(const Arguments& arguments) {
    const std::string list = read_file(arguments.at(0)).value_or("");
    for (const auto path : split(list, "\n")) {
        if (::rmdir(std::string(path).c_str()) != 0) throw SystemError(errno, "remove", path);
    }
}

// LIBRARY: prints how many microseconds it takes to load it as Slurm does.
void load(const Arguments& arguments) {
    const auto began = std::chrono::steady_clock::now();
    if (::dlopen(arguments.at(0).c_str(), RTLD_LAZY) == nullptr) throw Error(::dlerror());
    say(std::to_string((std::chrono::steady_clock::now() - began) / 1us));
}

// Leaves a POSIX message queue of this name behind.
void queue(const Arguments& arguments) {
    if (::mq_open(arguments.at(0).c_str(), O_CREAT | O_RDWR, 0600, nullptr) < 0)
        throw SystemError(errno, "create", arguments[0]);
}

// FOLDER COUNT: makes that many empty files.
void files(const Arguments& arguments) {
    const Dir folder = Dir::open(arguments.at(0));
    for (auto count = std::stoul(arguments.at(1)); count > 0; --count)
        folder.open_file(std::to_string(count), O_WRONLY | O_CREAT);
}

// FILE: maps it again and again. NFS asks its server meanwhile, with the lock that a reader of the environment needs.
void hide_environment(const Arguments& arguments) {
    const Fd file(::open(arguments.at(0).c_str(), O_RDONLY));
    for (;; ::usleep(100'000)) {
        void* const page = ::mmap(nullptr, page_size().count, PROT_READ, MAP_SHARED, file.get(), 0);
        if (page == MAP_FAILED) throw SystemError(errno, "map", arguments[0]);
        ::munmap(page, page_size().count);
    }
}

Bytes cache_of_node() {
    const auto kibibytes = keyed_number(read_file("/proc/meminfo").value_or(""), "Cached:");
    if (!kibibytes) throw Error("/proc/meminfo does not show the cache");
    return Bytes{*kibibytes * 1024};
}

void say_time() {
    const std::chrono::duration<double> since_epoch = std::chrono::system_clock::now().time_since_epoch();
    say(std::to_string(since_epoch.count()));
}

// MIB: prints the time when a byte comes on its input, and again when the node's cache has shrunk by that much.
void await_freed(const Arguments& arguments) {
    char byte = 0;
    if (::read(STDIN_FILENO, &byte, 1) < 0) throw SystemError(errno, "read", "the input");
    say_time();
    const auto goal = cache_of_node().count - mebibytes(arguments.at(0));
    while (cache_of_node().count > goal) ::usleep(20'000);
    say_time();
}

// MOUNT_POINT: prints the v1 hierarchies as libcgroup gives them, and as mountinfo does.
void v1_mounts(const Arguments& arguments) {
#ifdef CGREAP_HAS_LIBCGROUP
    for (const auto& mount : find_v1_mounts(arguments.at(0))) say("libcgroup " + mount.controllers + " " + mount.path);
#endif
    for (const auto& mount : read_v1_mounts(arguments.at(0))) say("mountinfo " + mount.controllers + " " + mount.path);
}

// MOUNT_POINT
void fuse(const Arguments& arguments) { serve_stalled_fuse(arguments.at(0)); }

}  // namespace
}  // namespace cgreap

int main(int argc, char** argv) {
    using namespace cgreap;
    try {
        const std::map<std::string, void (*)(const Arguments&)> modes{{"map", map},
                                                                      {"cached", cached},
                                                                      {"use", use},
                                                                      {"grow", grow},
                                                                      {"lock", lock},
                                                                      {"shrinkable", shrinkable},
                                                                      {"sysv", sysv},
                                                                      {"dirty", dirty},
                                                                      {"forkbomb", forkbomb},
                                                                      {"hop", hop},
                                                                      {"crowd", crowd},
                                                                      {"nest", nest},
                                                                      {"fuse", fuse},
                                                                      {"rmdir", remove_listed},
                                                                      {"dlopen", load},
                                                                      {"queue", queue},
                                                                      {"files", files},
                                                                      {"v1-mounts", v1_mounts},
                                                                      {"await-freed", await_freed},
                                                                      {"hide-environment", hide_environment}};
        const Arguments words(argv + 1, argv + argc);
        const auto mode = modes.at(words.at(0));
        mode({words.begin() + 1, words.end()});
        return 0;
    } catch (const std::exception& error) {
        write_all(STDERR_FILENO, fmt::format("workload: {}\n", error.what()));
        return 1;
    }
}
