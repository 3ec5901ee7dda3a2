// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/meminfo.h"

#include "common/sys/dir.h"
#include "common/sys/error.h"

namespace cgreap {
namespace {

Duration read_vm_duration(const std::string& name) {
    const std::string centiseconds = read_short_file("/proc/sys/vm/" + name).value_or("");
    return parse_number<std::uint32_t>(trim(centiseconds)).value_or(0) * 10ms;
}

}  // namespace

NodeMemory parse_meminfo(std::string_view text) {
    const auto field = [&](std::string_view key) { return kib(keyed_number(text, key).value_or(0)); };
    return {.dirty = field("Dirty:"),
            .writeback = field("Writeback:") + field("NFS_Unstable:") + field("WritebackTmp:"),
            .swap = field("SwapTotal:")};
}

NodeMemory read_node_memory() {
    const auto text = read_file("/proc/meminfo");
    if (!text) throw SystemError(ENOENT, "read", "/proc/meminfo");
    NodeMemory memory = parse_meminfo(*text);
    if (memory.dirty + memory.writeback == Bytes{}) return memory;
    const Duration between_flushes = read_vm_duration("dirty_writeback_centisecs");
    memory.time_to_flush = between_flushes == 0ms ? 0ms : between_flushes + read_vm_duration("dirty_expire_centisecs");
    return memory;
}

bool kernel_flushes_cgroup_stats() {
    return contains(read_file("/proc/kallsyms").value_or(""), " mem_cgroup_css_rstat_flush");
}

}  // namespace cgreap
