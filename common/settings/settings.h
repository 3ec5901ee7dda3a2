// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/clock.h"
#include "common/base/names.h"
#include "common/settings/size_or_share.h"
#include "common/slurm/conf_text.h"

namespace cgreap {

inline constexpr const char* kSettingsFile = "/etc/slurm/cgreap.conf";
inline constexpr Bytes kLargestSettingsFile = mib(1);

enum class ReclaimPolicy { no, yes, idle, always };
constexpr auto names(ReclaimPolicy /*unused*/) { return std::array{"no", "yes", "idle", "always"}; }

enum class StrayPolicy { no, job, user };
constexpr auto names(StrayPolicy /*unused*/) { return std::array{"no", "job", "user"}; }

// What cgreap can drain a node for, the most urgent first.
enum class DrainKind { stuck, escape, device_holder, memory };
constexpr auto names(DrainKind /*unused*/) { return std::array{"stuck", "escape", "device_holder", "memory"}; }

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
    std::string state_dir = "/run/cgreap";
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
    bool acts_on_leftovers() const { return removes_leftovers() || drain.contains(DrainKind::device_holder); }
};

// These throw an Error that names the place, and for a wrong key the nearest valid one.
// A later value replaces an earlier one, but the lists that one file or one command line gives for a key add up.
void apply_setting(Settings& settings, std::string_view key_and_value, const std::string& place);
void apply_settings_file(Settings& settings, const std::vector<ConfLine>& lines);

// Makes one word of "Key=a," and "b", which plugstack.conf gives for "Key=a, b".
std::vector<std::string> with_lists_joined(const std::vector<std::string>& words);

struct ShownSetting {
    std::string key;
    std::string value;
    std::string source;
    bool has_default_value = true;
};

std::vector<ShownSetting> show_settings(const Settings& settings);

}  // namespace cgreap
