// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/checks/faults.h"
#include "common/job/left_behind.h"
#include "common/proc/open_files.h"
#include "common/proc/services.h"
#include "common/slurm/gres.h"

namespace cgreap {
namespace {

struct DevicesOfUser {
    DeviceSet known;  // what the cgroups of that user's jobs allow, and what those jobs have open
    bool may_have_others = false;
};

// Each user who has a job here that may be live.
using DevicesByUser = std::map<Uid, DevicesOfUser>;

DevicesByUser devices_of_jobs(Node& node, const GresDevices& devices) {
    DevicesByUser by_user;
    for (const auto& job : node.list_jobs()) {
        const auto uid = is_over(node.verdict(job)) ? std::nullopt : node.user_of(job);
        if (!uid) continue;
        DevicesOfUser& owned = by_user[*uid];
        const auto allowed = job.record ? allowed_devices(*job.record) : std::nullopt;
        const auto gpus = allowed ? gpus_of_job(devices, *allowed, count_gpus(*job.record)) : std::nullopt;
        if (gpus) {
            owned.known.insert(gpus->begin(), gpus->end());
        } else {
            owned.may_have_others = true;
        }
        for (const Pid pid : node.open_tree(job)->processes()) owned.known.merge(open_devices(pid));
    }
    return by_user;
}

// Without PrologFlags=Contain, an allocation that has no step leaves no trace on the node.
void add_allocations_without_step(const Node& node, Uid uid, DevicesByUser& by_user, std::set<Uid>& asked) {
    if (node.config().slurm.contains_jobs() || is_system_account(uid) || by_user.contains(uid)) return;
    if (!asked.insert(uid).second) return;
    const auto jobs = controller_of(node.config()).jobs_of_user(uid, node.settings().node_name);
    if (!std::ranges::all_of(jobs, &UsersJob::has_ended)) by_user[uid].may_have_others = true;
}

bool was_left_by_job(const Node& node, Pid pid) {
    const auto is_this_holder = [&](const Leftover& item) {
        return item.kind == LeftoverKind::device_holder && item.pid == pid &&
               read_start_time(pid) == Duration(item.identity);
    };
    const auto has_this_holder = [&](const auto& stored) {
        return std::ranges::any_of(stored.second.items, is_this_holder);
    };
    return std::ranges::any_of(stored_leftovers(node.state()), has_this_holder);
}

HolderFacts facts_of_holder(const Process& process, dev_t device, const DevicesByUser& by_user,
                            const Settings& settings) {
    HolderFacts facts{.is_system_account = is_system_account(process.uid)};
    facts.has_listed_name = is_allowed_daemon({.uid = kRoot, .command = process.command}, settings.device_daemons);
    facts.user_has_job = by_user.contains(process.uid);
    for (const auto& [uid, owned] : by_user) {
        if (uid == process.uid) facts.user_may_have_device = owned.may_have_others;
        if (!owned.known.contains(device)) continue;
        (uid == process.uid ? facts.user_has_device : facts.another_user_has_device) = true;
    }
    return facts;
}

}  // namespace

Severity judge_device_holder(const HolderFacts& facts) {
    if (facts.user_has_device) return Severity::ok;
    if (facts.user_may_have_device && !facts.another_user_has_device && !facts.was_left_by_job) return Severity::ok;
    if (facts.was_left_by_job && facts.is_system_account) return Severity::critical;
    if (facts.is_system_account) return Severity::warning;
    if (!facts.user_has_job) return Severity::critical;
    // Over ssh, nvidia-smi and its like open every GPU, and not only those of their user's job.
    return facts.another_user_has_device && !facts.has_listed_name ? Severity::critical : Severity::warning;
}

std::vector<Finding> find_device_holders(Node& node) {
    const GresDevices devices = find_gres_devices(node.config().slurm, node.settings().node_name);
    if (devices.paths.empty()) return {};
    std::optional<DevicesByUser> by_user;
    std::set<Uid> asked;
    std::vector<Finding> findings;
    for (const auto& [pid, process] : read_process_table()) {
        auto held = process.has_memory ? open_devices(pid) : DeviceSet{};
        std::erase_if(held, [&](dev_t number) { return !devices.paths.contains(number); });
        const auto memberships = held.empty() ? std::vector<Membership>{} : read_memberships(pid);
        if (memberships.empty() || is_in_some_job(memberships)) continue;
        if (is_device_daemon(process, node.settings().device_daemons)) continue;

        if (!by_user) by_user = devices_of_jobs(node, devices);
        add_allocations_without_step(node, process.uid, *by_user, asked);
        Finding worst{.kind = FindingKind::device_holder, .severity = Severity::ok, .pid = pid};
        const std::string entry =
            is_system_account(process.uid) ? "it" : fmt::format("its name and \":{}\"", process.uid);
        worst.advice =
            fmt::format("end it, or add {} to DeviceDaemons; pam_slurm_adopt puts ssh sessions into jobs", entry);
        for (const dev_t number : held) {
            HolderFacts facts = facts_of_holder(process, number, *by_user, node.settings());
            facts.was_left_by_job = was_left_by_job(node, pid);
            const Severity severity = judge_device_holder(facts);
            if (severity <= worst.severity) continue;
            worst.severity = severity;
            worst.text = fmt::format("{} holds {} from outside every job, in {}", process_in_words(process),
                                     escape(devices.paths.at(number)),
                                     excerpt(path_in(memberships, "").value_or(memberships.front().path), 200));
        }
        if (worst.severity != Severity::ok) findings.push_back(std::move(worst));
    }
    return findings;
}

}  // namespace cgreap
