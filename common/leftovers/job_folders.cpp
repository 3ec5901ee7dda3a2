// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/job_folders.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <thread>
#include <utility>

#include "common/job/log_lines.h"
#include "common/settings/clean_dirs.h"
#include "common/settings/spared_users.h"
#include "common/state/locks.h"
#include "common/sys/child.h"
#include "common/sys/name_service.h"

namespace cgreap {
namespace {

// A removal that takes longer goes on by itself.
constexpr Duration kLongestWaitForFolders = 10s;

// Each job has one byte of the lock for changing its names, and one for the slow deletion.
off_t byte_for_names(JobId job) { return off_t{raw(job)} * 2; }
off_t byte_for_deletion(JobId job) { return byte_for_names(job) + 1; }

void end_run(JobFolders& folders) {
    folders.ended.merge(folders.of_run);
    folders.of_run.clear();
    folders.ready.clear();
    folders.tmp_dir.clear();
    folders.stays_for_good = false;
}

std::optional<JobFolders> load_folders(const Config& config, JobId job) {
    auto folders = config.spool().load(kJobFoldersFile, key_of_folders(job));
    if (folders && folders->boot != boot_id() && !folders->of_run.empty()) end_run(*folders);
    return folders;
}

void store_folders(const Config& config, JobId job, const JobFolders& folders) {
    if (folders.of_run.empty() && folders.ended.empty())
        return config.spool().remove(kJobFoldersFile, key_of_folders(job));
    config.spool().save(kJobFoldersFile, folders, key_of_folders(job));
}

// A new run and the removal of an earlier run's folders take turns here.
void change_folders(const Config& config, JobId job, const std::function<void(JobFolders&)>& change) {
    const auto load_and_store = [&] {
        JobFolders folders = load_folders(config, job).value_or(JobFolders{});
        change(folders);
        store_folders(config, job, folders);
    };
    Claims claims(config.state(), kJobFoldersLock);
    for (const Deadline deadline(2s); !claims.try_with_claim(load_and_store, byte_for_names(job));) {
        if (deadline.passed()) throw Error("another process is still at work on them");
        std::this_thread::sleep_for(10ms);
    }
}

std::optional<Uid> owner_of(const std::string& path) {
    const auto parent = Dir::find(std::string(dir_name(path)));
    const auto folder = parent ? local_status(*parent, std::string(base_name(path))) : std::nullopt;
    return folder ? std::optional(folder->owner) : std::nullopt;
}

bool may_prolog_make_folders(const Config& config) {
    return !config.settings.job_dirs.empty() && !config.slurm.values("Prolog").empty();
}

// Those of every slurmd on this host.
std::vector<JobFolders> job_folders_of_host(const Settings& settings) {
    std::vector<JobFolders> all;
    const std::string spools = replace_all(settings.spool_dir, settings.node_name, "*");
    for (const auto& file : expand_glob(fmt::format("{}/cgreap-*{}", spools, kJobFoldersFile.ending))) {
        auto folders = first_of_kind<JobFolders>(read_file(file).value_or(""), kJobFoldersFile.kind);
        if (folders && folders->boot == boot_id()) all.push_back(std::move(*folders));
    }
    return all;
}

std::set<std::string> folders_of_running_jobs(const Settings& settings) {
    std::set<std::string> paths;
    for (auto& folders : job_folders_of_host(settings)) paths.merge(folders.of_run);
    return paths;
}

// Root renames it, because its parent need not be open to the user. Returns the new name.
std::string set_folder_aside(const Config& config, JobId job, JobFolders& folders, const std::string& path) {
    const Dir parent = Dir::open(std::string(dir_name(path)));
    std::string name(base_name(path));
    if (name.starts_with(kSetAsidePrefix)) return name;
    std::string aside = fmt::format("{}{}-{}", kSetAsidePrefix, name, to_text(wall_clock()));
    // Both names are stored first, so that a crash loses neither.
    folders.ended.insert(parent.path_of(aside));
    store_folders(config, job, folders);
    parent.check(parent.rename(name, aside), "rename", name);
    folders.ended.erase(path);
    return aside;
}

enum class Origin { made, taken_over };

Origin make_or_take_over(const std::string& path, const ArrivingJob& job) {
    const Dir parent = Dir::open(std::string(dir_name(path)));
    const std::string name(base_name(path));
    const int code = parent.make_dir(name, S_IRWXU);
    if (code == EEXIST) {
        const auto found = local_status(parent, name);
        if (found && S_ISDIR(found->mode) && found->owner == job.uid) return Origin::taken_over;
        throw Error("a link, a file or another owner's folder has that name");
    }
    if (code != 0) throw SystemError(code, "create", path);

    // Where others may write to the parent, another folder can have taken the name since.
    const auto folder = parent.child(name);
    if (!folder || Uid{folder->status().st_uid} != kRoot || !folder->entries().empty()) throw Error("it was replaced");
    if (::fchown(folder->fd().get(), raw(job.uid), raw(job.gid)) != 0) throw SystemError(errno, "chown", path);
    return Origin::made;
}

void make_each_folder(Node& node, const ArrivingJob& job, JobFolders& folders) {
    // Without the plugin, Slurm calls the prolog once for each run.
    const Run run = node.state().load(kRecordFile, job.id).value_or(Record{}).run;
    if (!node.config().plugin || (run.follows_ended_run == true && folders.made < run.started)) end_run(folders);
    const JobFolders earlier = std::exchange(folders, {job.uid, job.gid, boot_id(), Timestamp::now()});
    folders.of_run = earlier.of_run;
    folders.ended = earlier.ended;
    folders.taken_over = earlier.taken_over;

    const auto mounts = read_mounts(own_pid());
    const auto patterns = split(node.settings().job_dirs, ",");
    for (const auto pattern : patterns) {
        const std::string spelt = replace_all(pattern, "%j", to_string(job.id));
        const std::string parent = resolve_local_links(std::string(dir_name(spelt)), mounts);
        const std::string path = fmt::format("{}/{}", parent, base_name(spelt));
        const auto error = failure_of([&] {
            const std::string reason = reason_against_folder(parent, {}, mounts);
            if (!reason.empty()) throw Error(reason);
            // The site's prolog has run again, and may have put this run's input into the earlier run's folder.
            if (folders.taken_over.contains(path)) folders.ended.erase(path);
            if (folders.ended.contains(path)) set_folder_aside(node.config(), job.id, folders, path);
            const bool is_new_to_run = folders.of_run.insert(path).second;
            store_folders(node.config(), job.id, folders);
            const Origin origin = make_or_take_over(path, job);
            if (origin == Origin::made) folders.taken_over.erase(path);
            if (origin == Origin::taken_over && is_new_to_run) folders.taken_over.insert(path);
            folders.ready.insert(spelt);
        });
        if (!error && pattern == patterns.front()) folders.tmp_dir = spelt;
        if (!error) continue;
        folders.of_run.erase(path);
        node.log().error("job {} goes without {}, because {}", job.id, escape(path), *error);
    }
}

// The removal of the folders of one job's ended runs. It runs in a child.
class FolderRemoval {
public:
    FolderRemoval(const Config& config, JobId job, JobFolders folders, const std::string& user)
        : config_(config),
          job_(job),
          folders_(std::move(folders)),
          user_(user),
          ids_(folders_.uid, user),
          record_(folders_.uid) {}

    Removal run() {
        for (const auto& path : folders_.ended) remove(path);
        if (config_.settings.dry_run) return result_;

        Log log = open_log(config_);
        record_.log(log, user_);
        failure_of([&] { record_.store(state_); });
        if (!obstacle_.empty() && obstacle_ != folders_.obstacle)
            log.info(fmt::format("a folder of job {} stays: {}", job_, obstacle_));
        change_folders(config_, job_, [&](JobFolders& folders) {
            std::erase_if(folders.ended, [&](const std::string& path) { return is_gone(path); });
            folders.obstacle = obstacle_;
            folders.stays_for_good = !obstacle_.empty() && !result_.something_waits;
        });
        return result_;
    }

private:
    bool is_gone(const std::string& path) const { return !mounted_.contains(path) && owner_of(path) != folders_.uid; }

    void note_obstacle(const std::string& path, const std::string& reason, bool ends_by_itself) {
        obstacle_ = fmt::format("{}, because {}", escape(path), reason);
        if (ends_by_itself) result_.something_waits = true;
    }

    // Calls `act`, unless a new run has taken the name meanwhile.
    void if_still_ended(const std::string& path, const std::function<void(JobFolders&)>& act) {
        change_folders(config_, job_, [&](JobFolders& folders) {
            if (folders.ended.contains(path)) act(folders);
        });
    }

    Inventory inventory_of(const std::string& path) const {
        const Neighbours nobody(state_);
        InventoryRequest request{config_.settings, state_, ids_, nobody, all_time()};
        request.scope = Scope::job_folder;
        request.job_folder = path;
        Inventory inventory = take_inventory(request);
        bool has_unmounted = false;
        for (const Thing& thing : inventory.things) {
            const auto* const mount = std::get_if<FuseMount>(&thing.what);
            if (mount != nullptr && mount->is_dead && !config_.settings.dry_run && unmount(*mount))
                has_unmounted = true;
        }
        return has_unmounted ? take_inventory(request) : std::move(inventory);
    }

    void remove(const std::string& path) {
        // A dry run has not stored that the job's own run is over.
        if (running_.contains(path) && !config_.settings.dry_run)
            return note_obstacle(path, "its job goes on under another slurmd of this host", true);
        // Most are empty, and need no search of /proc. One is still root's if the prolog was cut off while making it.
        const auto remove_if_empty = [&](JobFolders& /*folders*/) {
            const auto owner = owner_of(path);
            if (owner == folders_.uid || owner == kRoot) ::rmdir(path.c_str());
        };
        if (!config_.settings.dry_run) if_still_ended(path, remove_if_empty);

        const Inventory inventory = inventory_of(path);
        const auto is_tree = [](const Thing& thing) { return std::holds_alternative<Tree>(thing.what); };
        const auto thing = std::ranges::find_if(inventory.things, is_tree);
        if (thing == inventory.things.end()) {
            if (inventory.is_complete) return;
            mounted_.insert(path);
            return note_obstacle(path, "something is mounted on it", true);
        }
        if (thing->used_by != Pid{}) result_.awaited = thing->used_by;
        if (thing->obstacle != Obstacle::none)
            return note_obstacle(path, thing->obstacle_in_words(), !lasts(thing->obstacle));
        if (!config_.settings.dry_run) return remove_tree(path, *thing);
        add_removed(result_.removed.counts, *thing);
        result_.removed.items.push_back(as_leftover(*thing));
    }

    void remove_tree(const std::string& path, const Thing& thing) {
        Tree tree = std::get<Tree>(thing.what);
        tree.entry.name.clear();
        if_still_ended(path,
                       [&](JobFolders& folders) { tree.entry.name = set_folder_aside(config_, job_, folders, path); });
        if (tree.entry.name.empty()) return;
        add_removed(result_.removed.counts, thing);
        record_.add(thing, to_string(job_));

        if (tree.is_folder && TreeRemover(ids_, folders_.gid).delete_folder(tree, folders_.uid)) return;
        // The job may have put a link or a file in its folder's place.
        const Dir parent = Dir::open(tree.parent->path);
        if ((tree.is_folder ? parent.remove_dir(tree.entry.name) : parent.remove_file(tree.entry.name)) != 0)
            note_obstacle(parent.path_of(tree.entry.name), "a part of it could not be deleted", false);
    }

    const Config& config_;
    Store state_ = config_.state();
    JobId job_;
    JobFolders folders_;
    std::string user_;
    UserIds ids_;
    RemovalRecord record_;
    std::set<std::string> running_ = folders_of_running_jobs(config_.settings);
    std::set<std::string> mounted_;
    std::string obstacle_;
    Removal result_;
};

// A site whose prolog makes a folder may use it in its epilog, which Slurm runs after the plugin's, or in the prolog
// of a requeued run.
bool may_scripts_need_folders(const Config& config, JobId job, const JobFolders& folders, bool is_in_epilog) {
    const auto is_left = [&](const auto& path) {
        return folders.ended.contains(path) && owner_of(path) == folders.uid;
    };
    if (std::ranges::none_of(folders.taken_over, is_left)) return false;
    if (is_in_epilog) return config.plugin && !config.slurm.values("Epilog").empty();
    // The controller lists a job here from before its prolog until after its epilog.
    const Allocations allocations = controller_of(config).allocations_of({&job, 1}, config.settings.node_name, false);
    return allocations.here.contains(to_string(job));
}

struct RemovalRequest {
    JobId job{};
    std::optional<Timestamp> over_at;  // a run that has begun after this keeps its folders
    std::string user;
    Deadline logged_until{0ms};  // what is not done by then gets a line of its own
    bool is_in_epilog = false;
};

Removal remove_folders(Node& node, const RemovalRequest& request) {
    const JobId job = request.job;
    const Config& config = node.config();
    const auto end_if_over = [&](JobFolders& folders) {
        if (request.over_at && folders.made <= *request.over_at) end_run(folders);
    };
    const auto remove_alone = [&] {
        if (request.over_at && !config.settings.dry_run) change_folders(config, job, end_if_over);
        JobFolders folders = load_folders(config, job).value_or(JobFolders{});
        if (config.settings.dry_run) end_if_over(folders);
        const std::string user = request.user.empty() ? user_name(folders.uid) : request.user;
        if (config.settings.dry_run) return FolderRemoval(config, job, folders, user).run();

        // A child that is stuck on a stalled disk keeps its claim, so that no more of them pile up behind it.
        Removal removal{.something_waits = true};
        const auto remove = [&] {
            if (may_scripts_need_folders(config, job, folders, request.is_in_epilog)) return;
            removal = FolderRemoval(config, job, folders, user).run();
        };
        Claims(config.state(), kJobFoldersLock).try_with_claim(remove, byte_for_deletion(job));
        if (request.logged_until.passed() && removal.removed.counts.has_changed_any())
            open_log(config).info(late_removal_line(user, removal.removed.counts));
        return removal;
    };
    std::optional<Removal> removal;
    const auto error = failure_of(
        [&] { removal = call_in_child(Deadline(kLongestWaitForFolders), remove_alone, LateChild::goes_on); });
    if (error) node.log().error("the folders of job {} wait, because {}", job, *error);
    return removal.value_or(Removal{.something_waits = true});
}

// Its folders are all that is left of it, and nothing else would find it.
bool has_ended_unseen(Node& node, JobId id) {
    const Job job = node.find_job(id);
    if (!job.dirs.empty() || job.files.has_cleanup()) return false;
    if (node.verdict(job) == Verdict::unknown) failure_of([&] { node.ask_controller({&job, 1}); });
    return node.verdict(job) == Verdict::dead;
}

}  // namespace

void make_job_folders(Node& node, const ArrivingJob& job) {
    if (node.settings().job_dirs.empty() || node.settings().dry_run) return;
    const auto error = failure_of([&] {
        // Nothing of a spared user's could be removed again.
        if (is_spared(job.uid, "", node.config())) return;
        change_folders(node.config(), job.id, [&](JobFolders& folders) { make_each_folder(node, job, folders); });
    });
    if (error) node.log().error("job {} goes without its folders, because {}", job.id, *error);
}

PhaseResult take_over_folders_without_step(Pass& pass) {
    const Config& config = pass.node.config();
    const auto job = pass.job.id;
    const auto uid = pass.outcome.uid;
    if (!may_prolog_make_folders(config)) return std::nullopt;
    const bool has_had_no_step = config.plugin && !pass.job.record;
    if (!job || !uid || !pass.job.is_own() || !has_had_no_step || load_folders(config, *job)) return std::nullopt;

    const auto take_over = [&](Node& node) {
        if (const auto account = find_account(to_string(*uid))) make_job_folders(node, {*job, *uid, account->gid});
        return true;
    };
    const auto error = failure_of([&] { look_from_child(config, Deadline(kLongestWaitForFolders), take_over); });
    if (error) pass.node.log().error("the folders of job {} stay, because {}", *job, *error);
    return std::nullopt;
}

PhaseResult remove_folders_of_job(Pass& pass) {
    Outcome& outcome = pass.outcome;
    // Without the plugin, only the epilog knows the id of a job whose directory is named by its SLUID.
    const auto folders = pass.job.id ? load_folders(pass.node.config(), *pass.job.id) : std::nullopt;
    if (!pass.job.id || !folders || folders->of_run.empty()) return std::nullopt;
    const Timestamp seen_dead_after = pass.node.now();
    if (const auto stop = stop_unless_dead(pass)) return stop;

    const RemovalRequest request{*pass.job.id, seen_dead_after, outcome.user, Deadline(kLongestWaitForFolders),
                                 pass.job.is_own()};
    const Removal removal = remove_folders(pass.node, request);
    if (!outcome.leftovers) outcome.leftovers.emplace();
    outcome.leftovers->add_changes_of(removal.removed.counts);
    append(outcome.would_go, removal.removed.items);
    return std::nullopt;
}

std::map<JobId, JobFolders> stored_job_folders(const Config& config) {
    std::map<JobId, JobFolders> by_job;
    for (const auto& [key, changed] : config.spool().list(kJobFoldersFile)) {
        const auto job = key.starts_with('.') ? parse_number<JobId>(key.substr(1)) : std::nullopt;
        // One that a crash has torn names no folder, and is dropped by the next sweep.
        if (job) by_job[*job] = load_folders(config, *job).value_or(JobFolders{});
    }
    return by_job;
}

std::vector<JobId> jobs_with_waiting_folders(const Config& config) {
    std::vector<JobId> jobs;
    for (const auto& [job, folders] : stored_job_folders(config)) {
        if (!folders.ended.empty() && !folders.stays_for_good) jobs.push_back(job);
    }
    return jobs;
}

Removal remove_waiting_folders(Node& node, JobId job) { return remove_folders(node, {job}); }

LeftoverList sweep_job_folders(Node& node) {
    LeftoverList removed;
    for (const auto& [job, folders] : stored_job_folders(node.config())) {
        const Timestamp seen_dead_after = node.now();
        const bool is_over = !folders.of_run.empty() && has_ended_unseen(node, job);
        if (!is_over && folders.ended.empty() && !folders.of_run.empty()) continue;
        const auto over_at = is_over ? std::optional(seen_dead_after) : std::nullopt;
        removed.add(remove_folders(node, {job, over_at}).removed);
    }
    return removed;
}

std::set<std::string> needed_job_folders(const Settings& settings) {
    std::set<std::string> stored;
    for (auto& folders : job_folders_of_host(settings)) {
        stored.merge(folders.of_run);
        if (!folders.stays_for_good) stored.merge(folders.taken_over);
    }
    if (stored.empty()) return {};

    const auto mounts = read_mounts(own_pid());
    std::set<std::string> paths;
    for (const auto& path : stored) paths.merge(all_paths_to(path, mounts));
    return paths;
}

std::set<std::string> folders_from_prolog(const Config& config, Uid uid) {
    if (!may_prolog_make_folders(config)) return {};
    const auto jobs = controller_of(config).all_jobs_of_user(uid, config.settings.node_name);
    const auto mounts = read_mounts(own_pid());
    std::set<std::string> paths;
    for (const auto pattern : split(config.settings.job_dirs, ",")) {
        const std::string parent = resolve_local_links(std::string(dir_name(pattern)), mounts);
        if (!reason_against_folder(parent, {}, mounts).empty()) continue;
        for (const UsersJob& job : jobs) {
            const std::string path = parent + "/" + replace_all(base_name(pattern), "%j", to_string(job.id));
            if (!job.has_ended() && owner_of(path)) paths.merge(all_paths_to(path, mounts));
        }
    }
    return paths;
}

}  // namespace cgreap
