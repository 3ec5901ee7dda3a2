// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/memory/holder_phrases.h"

#include "common/base/format.h"
#include "common/base/text.h"

namespace cgreap {
namespace {

std::string holder_in_words(const MemoryHolder& holder) {
    if (holder.name.empty()) return part_in_words(holder.part);
    std::string name = excerpt(holder.name, 200);
    switch (holder.part) {
        case MemoryPart::running_jobs: return "running " + name;
        case MemoryPart::ended_jobs: return fmt::format("what {} left", name);
        case MemoryPart::tmpfs: return "files under " + name;
        default: return name;
    }
}

}  // namespace

std::string part_in_words(MemoryPart part) {
    constexpr std::array kWords{
        "running jobs",   "kept caches", "what ended jobs left",  "other files on tmpfs", "huge pages",
        "other services", "the kernel",  "what nothing explains", "other cache",          "free"};
    return kWords.at(static_cast<std::size_t>(part));
}

std::string holders_in_words(std::span<const MemoryHolder> holders) {
    std::vector<std::string> phrases;
    for (const auto& holder : holders) phrases.push_back(fmt::format("{} in {}", holder.size, holder_in_words(holder)));
    return join(phrases, ", ");
}

std::string advice_for(MemoryPart part) {
    switch (part) {
        case MemoryPart::ended_jobs: return "cgreap why names what the jobs left; remove it, or set CleanDirs";
        case MemoryPart::tmpfs: return "remove the files that df -t tmpfs and ipcs -m show, or raise MemSpecLimit";
        case MemoryPart::huge_pages: return "lower vm.nr_hugepages, or raise MemSpecLimit in slurm.conf";
        case MemoryPart::services: return "stop or limit that service, or raise MemSpecLimit in slurm.conf";
        case MemoryPart::kernel: return "see slabtop and /proc/vmallocinfo; a leak there may need a reboot";
        default: return "a driver may have leaked it; reload the driver, or reboot the node";
    }
}

}  // namespace cgreap
