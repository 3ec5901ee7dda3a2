// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/cgroup_names.h"

#include <algorithm>

#include "common/base/format.h"
#include "common/base/text.h"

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

bool is_in_root_of_other_node(std::string_view path, std::string_view node) {
    constexpr std::string_view kV1Prefix = "slurm_";
    constexpr std::string_view kV2Suffix = "_slurmstepd.scope";
    const auto parts = split(path, "/");
    for (std::size_t i = 0; i < parts.size(); ++i) {
        const auto part = parts[i];
        if (part.ends_with(kV2Suffix)) return part.substr(0, part.size() - kV2Suffix.size()) != node;
        const bool holds_users = i + 1 == parts.size() || parse_user_dir_name(parts[i + 1]);
        if (part.starts_with(kV1Prefix) && holds_users) return part.substr(kV1Prefix.size()) != node;
    }
    return false;
}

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

bool is_in_some_job(const std::vector<Membership>& memberships) {
    return std::ranges::any_of(memberships, [](const Membership& membership) {
        const auto place = parse_job_path(membership.path);
        // Users can make cgroups of any name in their own slice.
        return place && !contains(place->to_job, "/user.slice/");
    });
}

}  // namespace cgreap
