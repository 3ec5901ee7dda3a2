// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/hold.h"
#include "common/cleanup/cleanup.h"
#include "common/job/phrases.h"
#include "epilog/render/json.h"
#include "epilog/render/output.h"

namespace cgreap {
namespace {

bool is_held(const Layout& layout, const JobDir& place) {
    const auto dir = layout.open_dir(place);
    return dir && has_hold(*dir);
}

bool is_released(const Layout& layout, const JobDir& place) {
    const auto dir = layout.open_dir(place);
    if (!dir) return true;
    if (!lift_hold(*dir)) return false;
    // Slurm does not know the directories that a running job's ended steps have set aside.
    if (is_set_aside(place.name) && try_lock_job_dir(*dir)) dir->parent(place.name).remove_dir(place.name);
    return true;
}

// node_exporter would go on serving the last figures for ever.
void remove_metrics_file(const std::string& file) {
    const auto folder = file.empty() ? std::nullopt : Dir::find(std::string(dir_name(file)));
    const std::string name(base_name(file));
    if (folder) folder->check(folder->remove_file(name), "remove", name);
}

int run_release(const Options& options) {
    // A wrong setting must not keep cgreap from being taken off a node.
    const Config config = options.uninstall ? load_usable_config(options.invocation) : load_config(options.invocation);
    const bool dry_run = options.dry_run || (config.settings.dry_run && !options.uninstall);
    if (options.uninstall && !dry_run) {
        remove_metrics_file(config.settings.metrics_file);
        config.spool().remove_if_possible(kPluginSettingsFile);
    }

    const auto layout = Layout::discover(root_hints(config));
    layout->require_root();
    layout->require_writable();

    auto held = layout->list_job_dirs();
    std::erase_if(held, [&](const JobDir& place) { return !is_held(*layout, place); });
    const std::size_t found = held.size();
    if (!dry_run) {
        Node node(config);
        // Slurm has tried to remove the directories of dead jobs already, and will not try again.
        give_up_held_jobs(node, true, config.settings.timeout);
    }
    // A worker has its lock for moments, unless its reclaim has stalled.
    for (const Deadline deadline(config.settings.timeout); !dry_run; std::this_thread::sleep_for(50ms)) {
        std::erase_if(held, [&](const JobDir& place) { return is_released(*layout, place); });
        if (held.empty() || deadline.passed()) break;
    }
    std::vector<std::string> kept;
    for (const auto& place : dry_run ? std::vector<JobDir>{} : held) {
        if (const auto dir = layout->open_dir(place)) kept.push_back(dir->path());
    }
    const std::size_t released = found - kept.size();

    if (options.json) {
        print_json(
            config.settings.node_name,
            {{"dry_run", dry_run}, {"changed", !dry_run && released > 0}, {"released", released}, {"kept", kept}});
    } else {
        print("{} {}.\n", dry_run ? "Would release" : "Released", counted(released, "hold"));
        for (const auto& path : kept) print("Kept the hold in {}: a reclaim is still in flight there.\n", escape(path));
        if (config.plugin)
            warn(fmt::format("{} still names the plugin; while it loads, new steps place new holds",
                             config.plugin->place));
    }
    return kept.empty() ? kAllWell : kFoundTrouble;
}

}  // namespace

const Command kReleaseCommand{
    .name = "release",
    .summary = "remove cgreap's own holds, before an uninstall",
    .help = R"(Usage: cgreap release [--dry-run] [--uninstall]

Removes the empty step_cgreap_hold directory from every job's cgroup, live jobs included.
Running jobs then end as they do on stock Slurm. A dead job that only kept its cache loses its cgroup.
First take the plugin out of plugstack.conf.

      --dry-run    count the holds, and change nothing
      --uninstall  also remove MetricsFile

Exits with 0 when no hold is left, 1 when one had to stay, 2 when it could not run.
)",
    .flags = "dry-run,uninstall",
    .run = run_release,
};

}  // namespace cgreap
