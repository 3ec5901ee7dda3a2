// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/node/job.h"

#include "common/slurm/cgroup_names.h"

namespace cgreap {

std::vector<Job> group_by_job(std::vector<JobDir> dirs, const std::vector<Job>& stored,
                              const std::map<std::string, JobId>& ids) {
    const auto in_numeric_order = [](const std::string& a, const std::string& b) {
        return a.size() != b.size() ? a.size() < b.size() : a < b;
    };
    std::map<std::string, Job, decltype(in_numeric_order)> by_name(in_numeric_order);
    for (const auto& job : stored) by_name.emplace(job.name, job);
    for (auto& dir : dirs) {
        auto id = parse_job_dir_name(dir.name).value_or(JobDirName{}).id;
        if (const auto mapped = ids.find(dir.name); mapped != ids.end()) id = mapped->second;
        Job& job = by_name[id ? to_string(*id) : dir.name];
        if (dir.user_dir) job.uid = dir.user_dir;
        job.dirs.push_back(std::move(dir));
    }

    std::vector<Job> jobs;
    jobs.reserve(by_name.size());
    for (auto& [name, job] : by_name) {
        job.name = name;
        job.id = parse_number<JobId>(name);
        jobs.push_back(std::move(job));
    }
    return jobs;
}

}  // namespace cgreap
