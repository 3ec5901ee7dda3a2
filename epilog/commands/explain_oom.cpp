// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/roots.h"
#include "common/cgroup/tasks.h"
#include "common/cgroup/walk.h"
#include "common/job_output/oom_message.h"
#include "common/leftovers/shared_memory.h"
#include "common/proc/mounts.h"
#include "common/proc/open_files.h"
#include "common/sys/child.h"
#include "common/sys/entry.h"
#include "common/sys/file_status.h"
#include "epilog/commands/command.h"
#include "epilog/render/output.h"

namespace cgreap {
namespace {

// The plugin waits five seconds for the whole answer.
constexpr Duration kTimeForWriters = 1s;
constexpr Duration kTimeForFiles = 3s;

// The process that has filled a tmpfs is often still writing, and nothing may open its file to see whose pages those
// are. So a file of the user's counts as the job's if one of the job's processes is writing it.
std::map<std::string, Bytes> tmpfs_files_written_by(Pid pid, Uid uid) {
    std::map<std::string, Bytes> files;
    const auto mounts = read_mounts(pid);
    for_each_open_file(pid, [&](const Dir& descriptors, const std::string& name, const std::string& path) {
        const auto mount = path.starts_with('/') ? mount_of(mounts, path) : std::nullopt;
        if (!mount || !list_has("tmpfs,rootfs", mount->type)) return;
        const auto link = descriptors.status_of(name);
        const bool is_written = link && (link->st_mode & S_IWUSR) != 0;
        const auto file = is_written ? cached_status(descriptors, name, Links::follow) : std::nullopt;
        if (file && S_ISREG(file->mode) && file->owner == uid && file->id.device == mount->device)
            files[path] = file->allocated;
    });
    return files;
}

std::vector<MemoryFile> files_charged_to(const Dir& limited, Uid uid) {
    const auto version = cgroup_version_of(limited);
    const auto usage = version ? read_memory_usage(*version, limited) : std::nullopt;
    if (!usage || !may_have_shared_memory(*usage)) return {};
    std::set<CgroupId> cgroups;
    for_each_cgroup(limited, [&](const Dir& cgroup) { cgroups.insert(CgroupId{cgroup.status().st_ino}); });
    std::map<std::string, Bytes> sizes;
    const Deadline for_writers(kTimeForWriters);
    for (const Pid pid : processes_below(limited)) {
        if (!for_writers.passed()) sizes.merge(tmpfs_files_written_by(pid, uid));
    }
    for (const auto& item : find_shared_memory({uid, ""}, cgroups, *usage, kTimeForFiles).items)
        sizes[item.name] = item.size;

    std::vector<MemoryFile> files;
    for (const auto& [name, size] : sizes) {
        if (size <= usage->total) files.push_back({name, size});
    }
    std::ranges::sort(files, std::greater{}, &MemoryFile::size);
    return files;
}

int run_explain_oom(const Options& options) {
    // The job's srun would wait for slurmstepd's sockets to close, if this process hung with them.
    close_all_but(Fd());
    StepOom oom;
    if (options.operands.empty() || !from_text(options.operands.front(), oom))
        throw UsageError("explain-oom is only for the plugin");
    const auto victim = find_oom_victim(read_kernel_log_of_kills(), oom.step_cgroup, oom.uid);
    const auto files = value_unless_failed([&] { return files_charged_to(Dir::open(oom.limited_dir), oom.uid); });
    print(oom_message(oom, victim, files.value_or(std::vector<MemoryFile>{})));
    return kAllWell;
}

}  // namespace

const Command kExplainOomCommand{
    .name = "explain-oom",
    .help = R"(Usage: cgreap explain-oom FACTS

Prints the lines that JobOutput adds to the output of a job. The plugin runs this by itself.
)",
    .most_operands = 1,
    .run = run_explain_oom,
};

}  // namespace cgreap
