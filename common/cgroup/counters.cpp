// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/counters.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include "common/sys/host.h"
#include "common/sys/walk.h"

namespace cgreap {
namespace {

MemoryEvents read_v1_events(const Dir& top) {
    MemoryEvents events;
    events.peak = read_bytes(top, "memory.max_usage_in_bytes");
    events.limit = read_bytes(top, "memory.limit_in_bytes");
    // A kill is counted in the victim's own directory only. Whether a limit called for it is not kept,
    // so a limit that was never reached is all that rules it out.
    for_each_folder(top, [&](const Dir& cgroup) {
        const auto kills = keyed_number(cgroup.read("memory.oom_control").value_or(""), "oom_kill");
        if (kills) events.oom_kills = events.oom_kills.value_or(0) + *kills;
        const auto limit = read_bytes(cgroup, "memory.limit_in_bytes");
        const auto peak = read_bytes(cgroup, "memory.max_usage_in_bytes");
        if (limit && peak && has_reached_limit(*peak, *limit, page_size())) ++events.limit_ooms;
    });
    return events;
}

MemoryEvents read_v2_events(const Dir& cgroup) {
    const std::string text = cgroup.read("memory.events").value_or("");
    MemoryEvents events;
    events.oom_kills = keyed_number(text, "oom_kill");
    events.limit_ooms = keyed_number(text, "oom").value_or(0);
    events.peak = read_bytes(cgroup, "memory.peak");
    events.limit = read_bytes(cgroup, "memory.max");
    return events;
}

}  // namespace

std::optional<Bytes> read_bytes(const Dir& cgroup, const std::string& name) {
    // v1 writes "no limit" as a number just below 2^63.
    constexpr std::uint64_t kUnlimited = std::uint64_t{1} << 62U;
    const auto count = cgroup.read_number(name);
    return count && *count < kUnlimited ? std::optional(Bytes{*count}) : std::nullopt;
}

bool has_reached_limit(Bytes peak, Bytes limit, Bytes page_size) { return peak + batch_of_pages(page_size) >= limit; }

MemoryEvents read_memory_events(CgroupVersion version, const Dir& cgroup) {
    return version == CgroupVersion::v2 ? read_v2_events(cgroup) : read_v1_events(cgroup);
}

Fd watch_v1_limit_ooms(const Dir& cgroup) {
    Fd counter(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    const Fd control = cgroup.open_file("memory.oom_control", O_RDONLY);
    const bool watching = cgroup.write("cgroup.event_control", fmt::format("{} {}", counter.get(), control.get())) == 0;
    return watching ? std::move(counter) : Fd();
}

std::string read_memory_stat(CgroupVersion version, const Dir& cgroup) {
    // On most kernels this read brings the memory statistics up to date too.
    if (version == CgroupVersion::v2) cgroup.read("cpu.stat");
    return cgroup.read("memory.stat").value_or("");
}

Bytes cache_in(CgroupVersion version, std::string_view memory_stat) {
    const std::string prefix = version == CgroupVersion::v1 ? "total_" : "";
    const auto size_of = [&](const char* list) { return Bytes{keyed_number(memory_stat, prefix + list).value_or(0)}; };
    return size_of("inactive_file") + size_of("active_file");
}

}  // namespace cgreap
