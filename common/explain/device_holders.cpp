// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/explain/device_holders.h"

#include <algorithm>

#include "common/leftovers/rules.h"
#include "common/proc/open_files.h"
#include "common/slurm/cgroup_names.h"
#include "common/slurm/gres_devices.h"

namespace cgreap {
namespace {

// Each user who has a job here that may be live, with the devices that those jobs were given or have open.
using DevicesByUser = std::map<Uid, std::set<dev_t>>;

DevicesByUser devices_of_jobs(LocalNode& node, const GresDevices& devices) {
    DevicesByUser by_user;
    for (const auto& job : node.list_jobs()) {
        const auto uid = is_over(node.verdict(job)) ? std::nullopt : node.user_of(job);
        if (!uid) continue;
        std::set<dev_t>& owned = by_user[*uid];
        if (const auto record = node.record_of(job)) {
            for (const auto& step : record->steps) owned.merge(gpus_in_list(devices, step.gpus));
        }
        for (const Pid pid : node.layout().open(job.dirs)->processes()) {
            owned.merge(open_devices(pid));
            if (job.files.record) continue;
            // In a step, SLURM_JOB_GPUS may be that of another node.
            const bool is_in_step = !read_environment_value(pid, "SLURM_STEP_ID").empty();
            owned.merge(
                gpus_in_list(devices, read_environment_value(pid, is_in_step ? "SLURM_STEP_GPUS" : "SLURM_JOB_GPUS")));
        }
    }
    return by_user;
}

bool was_left_by_job(const Node& node, Pid pid) {
    const auto is_this_holder = [&](const Leftover& item) {
        return item.kind == LeftoverKind::device_holder && item.pid == pid &&
               read_start_time(pid) == Duration(item.identity);
    };
    return std::ranges::any_of(node.leftovers().jobs(), [&](const std::string& job) {
        return std::ranges::any_of(node.leftovers().of_job(job).items, is_this_holder);
    });
}

HolderFacts facts_of_holder(const Process& process, dev_t device, const DevicesByUser& by_user,
                            const Settings& settings) {
    HolderFacts facts{.is_system_account = is_system_account(process.uid)};
    facts.has_listed_name = is_allowed_daemon({.uid = kRoot, .command = process.command}, settings.device_daemons);
    facts.user_has_job = by_user.contains(process.uid);
    for (const auto& [uid, owned] : by_user) {
        if (!owned.contains(device)) continue;
        (uid == process.uid ? facts.user_has_device : facts.another_user_has_device) = true;
    }
    return facts;
}

}  // namespace

Severity judge_device_holder(const HolderFacts& facts) {
    if (facts.user_has_device) return Severity::ok;
    if (facts.was_left_by_job && facts.is_system_account) return Severity::critical;
    if (facts.is_system_account) return Severity::warning;
    if (!facts.user_has_job) return Severity::critical;
    // Over ssh, nvidia-smi and its like open every GPU, and not only those of their user's job.
    return facts.another_user_has_device && !facts.has_listed_name ? Severity::critical : Severity::warning;
}

std::vector<Finding> find_device_holders(LocalNode& node) {
    const GresDevices devices = find_gres_devices(node.config().slurm, node.settings().node_name);
    if (devices.empty()) return {};
    std::optional<DevicesByUser> by_user;
    std::vector<Finding> findings;
    for (const auto& [pid, process] : running_processes()) {
        if (is_allowed_daemon(process, node.settings().device_daemons)) continue;
        auto held = open_devices(pid);
        std::erase_if(held, [&](dev_t number) { return !devices.contains(number); });
        const auto memberships = held.empty() ? std::vector<Membership>{} : read_memberships(pid);
        if (memberships.empty() || is_in_some_job(memberships)) continue;

        if (!by_user) by_user = devices_of_jobs(node, devices);
        Finding worst{"device_holder", Severity::ok, "", pid};
        worst.advice = "end it, or add it to DeviceDaemons; pam_slurm_adopt puts ssh sessions into jobs";
        for (const dev_t number : held) {
            HolderFacts facts = facts_of_holder(process, number, *by_user, node.settings());
            facts.was_left_by_job = was_left_by_job(node, pid);
            const Severity severity = judge_device_holder(facts);
            if (severity <= worst.severity) continue;
            worst.severity = severity;
            worst.text = fmt::format("{} holds {} from outside every job, in {}", process_in_words(process),
                                     escape(devices.at(number).path),
                                     excerpt(path_in(memberships, "").value_or(memberships.front().path), 200));
        }
        if (worst.severity != Severity::ok) findings.push_back(std::move(worst));
    }
    return findings;
}

}  // namespace cgreap
