// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string_view>

namespace cgreap {

// Every file that cgreap keeps. The files of one job or user begin with that id, and have the name here as their
// ending.

// A file whose lines are of the type T. A type that takes several kinds of line reads and writes them itself.
template <class T>
struct StateFile {
    std::string_view ending;
    std::string_view kind;
};

inline constexpr const char* kDefaultStateDir = "/run/cgreap";

struct Stamp;  // an empty file, which says something by being there
struct Lock;

// Of a job.
inline constexpr StateFile<struct Record> kRecordFile{".record"};
inline constexpr StateFile<struct EndedMark> kMarkFile{".ended", "ended"};
inline constexpr StateFile<struct Progress> kProgressFile{".progress"};
// It outlasts the job's cgroup, which was the proof of whose they are.
inline constexpr StateFile<struct LeftoverList> kLeftoversFile{".leftovers"};

// Of a user.
inline constexpr StateFile<struct LastJobEnd> kLastJobEndFile{".user", "user"};
inline constexpr StateFile<struct Stay> kStayFile{".periods"};
inline constexpr StateFile<struct OlderThings> kOlderThingsFile{".older"};
// UID.JOB.arrived stands for a run that has begun, and whose period is not stored yet.
inline constexpr StateFile<Stamp> kArrivalStamp{".arrived"};
inline constexpr StateFile<Lock> kArrivalLock{".arrival"};
inline constexpr StateFile<Lock> kRemovalLock{".removal"};

// Of the node.
inline constexpr StateFile<struct Outcome> kOutcomesFile{"outcomes"};
inline constexpr StateFile<struct Outcome> kOlderOutcomesFile{"outcomes.old"};
inline constexpr StateFile<struct Totals> kTotalsFile{"totals", "totals"};
inline constexpr StateFile<struct Notice> kNoticesFile{"notices", "notice"};
inline constexpr StateFile<struct KernelFacts> kKernelFile{"kernel", "kernel"};
inline constexpr StateFile<struct ConfExcerpt> kSlurmConfFile{"slurm-conf", "excerpt"};
inline constexpr StateFile<struct Shortage> kShortageFile{"memory-shortage", "shortage"};
inline constexpr StateFile<struct FaultyProcess> kFaultyProcessesFile{"faulty-processes", "process"};
inline constexpr StateFile<struct Settled> kSettledFile{"not-drained.stamp", "settled"};
// What a process that was killed while writing has left.
inline constexpr StateFile<Stamp> kDraftFile{".draft"};
// Each health check renews it, so that doctor knows of one that cron or NHC runs.
inline constexpr StateFile<Stamp> kHealthStamp{"health.stamp"};
// A job's directory has gone with some of its cache not freed.
inline constexpr StateFile<Stamp> kPassedOverStamp{"passed-over.stamp"};
// The plugin or the epilog was told that this is the node's name.
inline constexpr StateFile<Stamp> kNamedBySlurmdStamp{"named-by-slurmd.stamp"};
inline constexpr StateFile<Stamp> kLostEpilogSearchStamp{"old-holds.stamp"};
inline constexpr StateFile<Stamp> kFollowerRequest{"follower.request"};

// A slurmd that has loaded the plugin, and so will call its epilog, has a shared claim on it. Two slurmd overlap
// during a reconfigure. In the folder above a node's it stands for any node of this host.
inline constexpr StateFile<Lock> kSlurmdLock{"slurmd.lock"};
// Each slurmstepd has a shared claim on the byte of its job, so that it is found without a search of /proc.
inline constexpr StateFile<Lock> kStepdsLock{"stepds.lock"};
inline constexpr StateFile<Lock> kJobsLock{"jobs.lock"};
inline constexpr StateFile<Lock> kJobFoldersLock{"job-folders.lock"};
inline constexpr StateFile<Lock> kFollowerLock{"follower.lock"};
inline constexpr StateFile<Lock> kNoticesLock{"notices.lock"};
inline constexpr StateFile<Lock> kNodeStateLock{"node-state.lock"};
inline constexpr StateFile<Lock> kOpenFilesLock{"open-files.lock"};
inline constexpr StateFile<Lock> kSyncLock{"sync.lock"};

// In slurmd's spool directory, which outlasts a reboot and is known to each slurmstepd. They begin with "cgreap-NODE".
inline constexpr StateFile<struct EarlierDrain> kEarlierDrainFile{".drain", "earlier_drain"};
inline constexpr StateFile<struct Resume> kResumesFile{".resumes", "resume"};
inline constexpr StateFile<struct JobFolders> kJobFoldersFile{".folders", "folders"};  // after ".JOB"
inline constexpr StateFile<struct PluginSettings> kPluginSettingsFile{".settings", "plugin_settings"};

}  // namespace cgreap
