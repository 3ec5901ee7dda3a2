// SPDX-License-Identifier: GPL-2.0-or-later
#include "plugin/slurm_context.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <climits>

#include "common/slurm/stepd_socket.h"
#include "common/sys/error.h"

namespace cgreap {
namespace {

constexpr std::uint32_t kNoArrayTask = 0xfffffffe;
// The second says which TMPDIR cgreap has given, on whichever node and under whichever settings.
constexpr std::array kTmpDirVariables{"TMPDIR", "CGREAP_TMPDIR"};

std::uint32_t number_item(spank_t spank, spank_item_t item) {
    std::uint32_t value = 0;
    if (spank_get_item(spank, item, &value) != ESPANK_SUCCESS)
        throw Error("slurmstepd does not say which step this is");
    return value;
}

// Empty if it is not set. The extern step has no environment.
std::string variable_of_job(spank_t spank, const char* name) {
    std::array<char, PATH_MAX> value{};
    return spank_getenv(spank, name, value.data(), value.size()) == ESPANK_SUCCESS ? value.data() : "";
}

std::string step_name(std::uint32_t id) {
    switch (id) {
        case 0xfffffffa: return "interactive";
        case 0xfffffffb: return "batch";
        case 0xfffffffc: return "extern";
        default: return std::to_string(id);
    }
}

// "0-3,8" has five.
std::uint64_t count_in_ranges(std::string_view list) {
    std::uint64_t count = 0;
    for (const auto range : split(list, ",[]")) {
        const auto [from, to] = split_once(range, '-');
        const auto first = parse_number<std::uint64_t>(from).value_or(0);
        count += std::max(parse_number<std::uint64_t>(to).value_or(first), first) - first + 1;
    }
    return count;
}

// SPANK gives neither the node's name nor the spool directory, but slurmstepd's socket is named after both.
std::string own_socket(JobId job) {
    for (const auto& entry : Dir::open("/proc/self/fd").entries()) {
        sockaddr_un address{};
        socklen_t length = sizeof address - 1;
        const int fd = parse_number<int>(entry.name).value_or(-1);
        if (::getsockname(fd, reinterpret_cast<sockaddr*>(&address), &length) != 0 || address.sun_family != AF_UNIX)
            continue;
        const auto name = parse_socket_name(base_name(address.sun_path));
        if (name && name->job == job) return address.sun_path;
    }
    throw Error("slurmstepd has no socket that names its node");
}

// A number in a name can also be a uid or a date, so only a job that has folders here counts.
bool lies_in_folder_of_other_job(std::string_view path, const StepIdentity& step, std::string_view job_dirs) {
    return std::ranges::any_of(split(job_dirs, ","), [&](auto pattern) {
        const JobId other = job_named_in(path, pattern).value_or(step.job);
        if (other == step.job || !is_within(path, replace_all(pattern, "%j", to_string(other)))) return false;
        return Store::in_spool(step.spool_dir, step.node).has(kJobFoldersFile, key_of_folders(other));
    });
}

}  // namespace

std::optional<StepIdentity> identify_step(spank_t spank) {
    const std::uint32_t job = number_item(spank, S_JOB_ID);
    if (JobId{job} >= kFirstNoAllocateJob) return std::nullopt;
    StepIdentity step{.job = JobId{job}};
    step.step = step_name(number_item(spank, S_JOB_STEPID));
    step.uid = Uid{number_item(spank, S_JOB_UID)};
    step.gid = Gid{number_item(spank, S_JOB_GID)};

    const std::uint32_t array = number_item(spank, S_JOB_ARRAY_ID);
    const std::uint32_t task = number_item(spank, S_JOB_ARRAY_TASK_ID);
    if (array != 0 && task < kNoArrayTask) step.array = fmt::format("{}_{}", array, task);

    std::uint64_t mebibytes = 0;
    if (spank_get_item(spank, S_JOB_ALLOC_MEM, &mebibytes) == ESPANK_SUCCESS) step.allocated_memory = mib(mebibytes);

    char* cores = nullptr;
    if (spank_get_item(spank, S_JOB_ALLOC_CORES, &cores) == ESPANK_SUCCESS && cores != nullptr)
        step.allocated_cores = count_in_ranges(cores);

    if (step.step != "extern")
        step.restarts = parse_number<std::uint32_t>(variable_of_job(spank, "SLURM_RESTART_COUNT")).value_or(0);

    const std::string socket = own_socket(step.job);
    step.socket = base_name(socket);
    step.spool_dir = dir_name(socket);
    step.node = parse_socket_name(step.socket).value_or(SocketName{}).node;
    return step;
}

std::string gpus_of_step(spank_t spank) {
    // A step that srun has started inherits the SLURM_JOB_GPUS of the node on which the batch script runs.
    const bool is_of_srun = parse_number<std::uint32_t>(step_name(number_item(spank, S_JOB_STEPID))).has_value();
    return variable_of_job(spank, is_of_srun ? "SLURM_STEP_GPUS" : "SLURM_JOB_GPUS");
}

void drop_tmp_dir_of_other_job(spank_t spank, const StepIdentity& step, std::string_view given_tmp_dir,
                               std::string_view job_dirs) {
    if (step.step == "extern") return;
    const std::string tmp_dir = variable_of_job(spank, "TMPDIR");
    const std::string given_earlier = variable_of_job(spank, "CGREAP_TMPDIR");
    // This job has been given its own folder already, so any other TMPDIR is its script's choice.
    if (!given_earlier.empty() && given_earlier == given_tmp_dir) return;
    const bool was_given_to_other_job = !given_earlier.empty() && is_within(tmp_dir, given_earlier);
    if (!was_given_to_other_job && !lies_in_folder_of_other_job(tmp_dir, step, job_dirs)) return;
    for (const char* name : kTmpDirVariables) spank_unsetenv(spank, name);
}

void offer_folders(spank_t spank, const JobFolders& folders, bool has_own_namespace) {
    // A private /tmp or /dev/shm hides the node's folder. One that is made there goes with the namespace.
    for (const auto& path : folders.ready) {
        if (has_own_namespace) ::mkdir(path.c_str(), S_IRWXU);
    }
    struct stat status {};
    if (::lstat(folders.tmp_dir.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || Uid{status.st_uid} != folders.uid)
        return;
    if (!variable_of_job(spank, "TMPDIR").empty()) return;
    for (const char* name : kTmpDirVariables) spank_setenv(spank, name, folders.tmp_dir.c_str(), 1);
}

}  // namespace cgreap
