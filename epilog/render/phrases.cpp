// SPDX-License-Identifier: GPL-2.0-or-later
#include "epilog/render/phrases.h"

#include "common/base/compose.h"

namespace cgreap {

std::string_view awaited_thing(Reason reason) {
    switch (reason) {
        case Reason::tasks: return "its killed tasks to exit";
        case Reason::slurmstepd: return "its slurmstepd to exit";
        case Reason::slurm_lock: return "Slurm's cgroup lock";
        case Reason::busy: return "the kernel to let go of a directory";
        case Reason::writeback: return "its dirty pages to be written";
        case Reason::shared_cache: return "others to finish with its cache";
        case Reason::reclaim: return "a stalled reclaim to return";
        default: return "another cgreap process";
    }
}

std::string_view cause_in_words(StuckCause cause) {
    constexpr std::array kWords{
        "an unknown cause", "NFS", "Lustre", "GPFS", "FUSE", "block I/O", "the GPU driver", "a frozen cgroup",
        "its own slow exit"};
    return kWords.at(static_cast<std::size_t>(cause));
}

std::string standing_of(const Outcome& outcome) {
    switch (outcome.result) {
        case Result::waiting: return compose("waiting for {}", awaited_thing(outcome.reason));
        case Result::stuck:
            if (outcome.stuck_tasks.empty()) return "stuck";
            return compose("stuck on {}", cause_in_words(outcome.stuck_tasks.front().cause));
        case Result::kept: return "kept, since it has processes and Kill=no";
        case Result::requeued: return "left to a new run of the job";
        case Result::failed: return compose("failed: {}", outcome.error);
        default: return to_string(outcome.result);
    }
}

}  // namespace cgreap
