// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/job.h"

namespace cgreap {
namespace {

// A requeue reuses the job id, so news of a job's end is void once anything of the job has started after it.
bool has_started_since(const Evidence& evidence, const EndedMark& end) {
    if (evidence.run_started > end.at) return true;
    return std::ranges::any_of(evidence.stepds.sockets, [&](Time made) {
        // The first builds of 0.1.0 stored neither the sockets nor the uptime.
        return end.at.is_estimate ? made > end.at.wall : !end.sockets.contains(made);
    });
}

}  // namespace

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

Verdict judge(const Evidence& evidence) {
    const bool epilog_seen = evidence.mark && evidence.mark_is_trusted && !has_started_since(evidence, *evidence.mark);
    const Presence stepd = evidence.stepds.presence();
    if (stepd == Presence::present) return epilog_seen ? Verdict::ending : Verdict::live;
    if (stepd == Presence::unknown) return Verdict::unknown;
    if (epilog_seen) return Verdict::dead;
    if (!evidence.controller) return Verdict::unknown;
    if (evidence.controller->has_job_here) return Verdict::live;
    return has_started_since(evidence, evidence.controller->asked) ? Verdict::unknown : Verdict::dead;
}

bool is_requeued(const Evidence& evidence, Timestamp cleanup_began) {
    if (evidence.run_started > cleanup_began) return true;
    // With a mark, a slurmstepd that is still there or a job that is still COMPLETING may be the ended run's.
    if (evidence.mark) return has_started_since(evidence, *evidence.mark);
    return judge(evidence) == Verdict::live;
}

std::optional<DeviceSet> allowed_devices(const Record& record) {
    std::optional<DeviceSet> allowed;
    for (const auto& step : record.steps) {
        if (!step.devices) continue;
        if (!allowed) allowed.emplace();
        allowed->insert(step.devices->begin(), step.devices->end());
    }
    return allowed;
}

std::size_t count_gpus(const Record& record) {
    std::set<std::string_view> indexes;
    for (const auto& step : record.steps) {
        for (const auto index : split(step.gpus, ",")) indexes.insert(index);
    }
    return indexes.size();
}

}  // namespace cgreap
