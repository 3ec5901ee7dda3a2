// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/cgroup_path.h"

namespace cgreap {
namespace {

constexpr std::string_view kSetAside = ".cgreap-old-";

// Only as Slurm would write it: "job_007" is somebody else's.
template <class Id>
std::optional<Id> number_after(std::string_view prefix, std::string_view name) {
    if (!name.starts_with(prefix)) return std::nullopt;
    name.remove_prefix(prefix.size());
    return name.size() > 1 && name.front() == '0' ? std::nullopt : parse_number<Id>(name);
}

}  // namespace

bool is_sluid(std::string_view name) {
    return name.size() == 14 && name[0] == 's' && contains("0123456789ABCDEF", name.substr(1, 1)) &&
           name.find_first_not_of("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 2) == std::string_view::npos;
}

std::optional<JobDirName> parse_job_dir_name(std::string_view name) {
    if (is_sluid(name)) return JobDirName{};
    const auto plain = split_once(name, '.').first;
    const auto suffix = name.substr(plain.size());
    const auto id = number_after<JobId>("job_", plain);
    if (!id || (!suffix.empty() && !number_after<unsigned>(kSetAside, suffix))) return std::nullopt;
    return JobDirName{id};
}

std::string job_dir_name(JobId job) { return fmt::format("job_{}", job); }

std::string set_aside_name(std::string_view job_dir, unsigned serial) {
    return fmt::format("{}{}{}", job_dir, kSetAside, serial);
}

bool is_set_aside(std::string_view job_dir) { return contains(job_dir, kSetAside); }

std::optional<Uid> parse_user_dir_name(std::string_view name) { return number_after<Uid>("uid_", name); }

std::string user_dir_name(Uid uid) { return fmt::format("uid_{}", uid); }

std::optional<JobPath> parse_job_path(std::string_view path) {
    constexpr std::string_view kStep = "step_";
    const auto up_to = [&](std::string_view part) { return std::string(path.data(), part.data() + part.size()); };
    const auto parts = split(path, "/");
    for (std::size_t i = 0; i < parts.size(); ++i) {
        if (!parse_job_dir_name(parts[i])) continue;
        JobPath found{.job_dir = std::string(parts[i]), .to_job = up_to(parts[i]), .to_step = up_to(parts[i])};
        if (i + 1 < parts.size() && parts[i + 1].starts_with(kStep)) {
            found.step = parts[i + 1].substr(kStep.size());
            found.to_step = up_to(parts[i + 1]);
        }
        return found;
    }
    return std::nullopt;
}

std::vector<Membership> parse_memberships(std::string_view text) {
    std::vector<Membership> memberships;
    for (const auto line : split(text, "\n")) {
        const auto [controllers, path] = split_once(split_once(line, ':').second, ':');
        if (path.starts_with('/')) memberships.push_back({std::string(controllers), std::string(path)});
    }
    return memberships;
}

std::optional<std::string> path_in(const std::vector<Membership>& memberships, std::string_view controller) {
    for (const auto& [controllers, path] : memberships) {
        if (controllers == controller || list_has(controllers, controller)) return path;
    }
    return std::nullopt;
}

}  // namespace cgreap
