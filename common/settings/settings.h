// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/slurm/conf_text.h"
#include "common/state/files.h"

namespace cgreap {

// An amount of memory that is given as a size, or as a share of some whole.
struct SizeOrShare {
    std::string text;  // as it was given
    Bytes size;
    double share = 0;

    Bytes of(Bytes whole) const {
        return size + Bytes{static_cast<std::uint64_t>(static_cast<double>(whole.count) * share)};
    }
};

// "2.5%", "512M" or "1.5GiB". A bare number is mebibytes, as in slurm.conf.
std::optional<SizeOrShare> parse_size_or_share(std::string_view text);

inline constexpr const char* kSettingsFile = "/etc/slurm/cgreap.conf";
inline constexpr Bytes kLargestSettingsFile = mib(1);

CGREAP_NAMED_ENUM(ReclaimPolicy, no, yes, idle, always)

CGREAP_NAMED_ENUM(StrayPolicy, no, job, user)

// What cgreap can drain a node for, the most urgent first.
CGREAP_NAMED_ENUM(DrainKind, stuck, escape, device_holder, memory)

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the fields are in the order of the manual
struct Settings {
    Duration timeout = 10s;
    Duration reclaim_wait = 0s;
    bool kill = true;
    ReclaimPolicy reclaim = ReclaimPolicy::yes;
    bool hold = true;
    Duration keep_warm = 1min;
    std::optional<Duration> share_grace;  // nothing for no limit
    std::string clean_dirs;               // separated by commas
    std::string job_dirs;                 // the same, each with "%j" in its last part
    bool clean_ipc = false;
    StrayPolicy kill_strays = StrayPolicy::no;
    std::string spare_users;
    bool dry_run = false;
    std::set<DrainKind> drain;
    bool resume = false;
    bool job_output = false;
    std::string outcome_program;
    std::string metrics_file;
    bool syslog = false;
    bool debug = false;
    std::string state_dir = kDefaultStateDir;
    Duration controller_timeout = 20s;
    std::uint32_t cgroup_id_warning = 32768;
    SizeOrShare memory_warning{"10%", {}, 0.1};
    std::string device_daemons =
        "nvidia-persistenced,nvidia-powerd,nv-fabricmanager,nv-hostengine,dcgm-exporter,nvidia-smi,"
        "nvidia-cuda-mps-control,nvidia-cuda-mps-server,nvidia-imex,nvsm,Xorg,rocm-smi,amd-smi,rdcd,xpumd,slurmd,"
        "slurmstepd";

    // Empty until Slurm's configuration fills them in.
    std::string cgroup_root;
    std::string spool_dir;
    std::string node_name;
    std::string log_file;
    std::string slurm_bin_dir;
    std::string slurm_conf;

    // Where each key that is not at its default was set.
    std::map<std::string, std::string, std::less<>> sources;

    bool removes_files_or_ipc() const { return !clean_dirs.empty() || clean_ipc; }
    bool removes_leftovers() const { return removes_files_or_ipc() || kill_strays != StrayPolicy::no; }
    bool needs_prolog() const { return removes_files_or_ipc() || !job_dirs.empty(); }
    bool acts_on_leftovers() const {
        return removes_leftovers() || !job_dirs.empty() || drain.contains(DrainKind::device_holder);
    }
};

// These throw an Error that names the place, and for a wrong key the nearest valid one.
// A later value replaces an earlier one, but the lists that one file or one command line gives for a key add up.
void apply_setting(Settings& settings, std::string_view key_and_value, const std::string& place);
void apply_settings_file(Settings& settings, const std::vector<ConfLine>& lines);

struct ShownSetting {
    std::string key;
    std::string value;
    std::string source;
    bool has_default_value = true;
};

std::vector<ShownSetting> show_settings(const Settings& settings);

// The candidate that takes the fewest edits, ignoring case.
std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates);

}  // namespace cgreap
