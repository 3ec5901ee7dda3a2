// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job_output/oom_message.h"

#include <algorithm>
#include <vector>

#include "common/base/format.h"
#include "common/base/text.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostFilesInMessage = 3;

std::string who_was_killed(const StepOom& oom, const std::optional<OomVictim>& victim) {
    const std::string process = victim ? fmt::format("{} ({})", victim->pid, escape(victim->command)) : "";
    if (oom.kills <= 1) return victim ? fmt::format("Process {} was killed", process) : "A process was killed";
    if (!victim) return fmt::format("{} processes were killed", oom.kills);
    return fmt::format("{} processes were killed, the last of them {},", oom.kills, process);
}

std::string why_it_was_killed(const StepOom& oom) {
    if (oom.killer == Oom::node) return "the node ran out of memory, and not for the job's own limit";
    const std::string subject = oom.limited_step.empty() ? "the job" : "step " + escape(oom.limited_step);
    return fmt::format("{} reached its memory limit{}", subject, oom.limit ? " of " + to_string(*oom.limit) : "");
}

// What has a twentieth of the limit or less did not fill it.
bool is_notable(const StepOom& oom, Bytes size) {
    const bool has_filled_limit = oom.killer == Oom::job_limit && oom.limit;
    return size > (has_filled_limit ? Bytes{oom.limit->count / 20} : mib(1));
}

// Each is an amount, and where it was.
std::vector<std::pair<Bytes, std::string>> places_of_shared_memory(const StepOom& oom,
                                                                   std::span<const MemoryFile> files) {
    std::vector<std::pair<Bytes, std::string>> places;
    Bytes rest = oom.shared;
    for (const auto& file : files.first(std::min(files.size(), kMostFilesInMessage))) {
        if (!is_notable(oom, file.size)) break;
        places.emplace_back(file.size, excerpt(file.name, 200));
        rest = rest - file.size;
    }
    if (!is_notable(oom, rest)) return places;
    const bool has_more_files = files.size() > places.size();
    const std::string example = has_more_files ? excerpt(files[places.size()].name, 200) : "files on tmpfs";
    places.emplace_back(rest, fmt::format("{}shared memory, such as {}", places.empty() ? "" : "other ", example));
    return places;
}

}  // namespace

std::string oom_message(const StepOom& oom, const std::optional<OomVictim>& victim, std::span<const MemoryFile> files) {
    std::string message = fmt::format("{} because {}.\n", who_was_killed(oom, victim), why_it_was_killed(oom));

    auto places = places_of_shared_memory(oom, files);
    const bool has_files = !places.empty();
    if (victim && victim->own_memory && (!has_files || is_notable(oom, *victim->own_memory)))
        places.emplace_back(*victim->own_memory, "that process itself");
    const std::string whole =
        oom.killer == Oom::job_limit && oom.limit ? "the " + to_string(*oom.limit) : "the job's memory";
    std::vector<std::string> parts;
    parts.reserve(places.size());
    for (const auto& [size, place] : places)
        parts.push_back(parts.empty() ? fmt::format("{} of {} was in {}", size, whole, place)
                                      : fmt::format("{} in {}", size, place));
    if (!parts.empty()) message += join(parts, ", and ") + ".\n";

    if (oom.killer == Oom::node) return message + "Run the job again, and tell the cluster's admins if this repeats.\n";
    if (has_files)
        return message + "Such files count as the job's memory. Write them to a disk, or ask for more memory.\n";
    return message + "Ask for more memory, for example with --mem.\n";
}

}  // namespace cgreap
