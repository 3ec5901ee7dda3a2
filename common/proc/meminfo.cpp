// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/meminfo.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/sys/dir.h"

namespace cgreap {

NodeMemory parse_meminfo(std::string_view text) {
    const auto field = [&](std::string_view key) { return kib(keyed_number(text, key).value_or(0)); };
    return {.dirty = field("Dirty:"),
            .writeback = field("Writeback:") + field("NFS_Unstable:") + field("WritebackTmp:"),
            .swap = field("SwapTotal:")};
}

NodeMemory read_node_memory() {
    const auto text = read_file("/proc/meminfo");
    if (!text) throw SystemError(ENOENT, "read", "/proc/meminfo");
    return parse_meminfo(*text);
}

}  // namespace cgreap
