// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/statvfs.h>

#include <map>

#include "common/job/phrases.h"
#include "common/leftovers/leftovers.h"
#include "common/settings/clean_dirs.h"

namespace cgreap {
namespace {

// A filesystem is filled by those who have more than this share of it, when less than that is free.
constexpr std::uint64_t kOneIn = 10;

struct Filesystem {
    std::set<std::string> folders;
    struct statvfs figures {};

    Bytes size() const { return {figures.f_blocks * figures.f_frsize}; }
    Bytes free() const { return {figures.f_bavail * figures.f_frsize}; }
    bool lacks_space() const { return figures.f_bavail < figures.f_blocks / kOneIn; }
    bool lacks_inodes() const { return figures.f_favail < figures.f_files / kOneIn; }
};

std::map<dev_t, Filesystem> filesystems_of(const Settings& settings) {
    std::map<dev_t, Filesystem> filesystems;
    for (const auto& path : folders_to_clean(settings.clean_dirs, kRoot)) {
        const auto folder = Dir::find(path);
        if (!folder) continue;
        Filesystem& filesystem = filesystems[folder->status().st_dev];
        filesystem.folders.insert(path);
        if (::fstatvfs(folder->fd().get(), &filesystem.figures) != 0) throw SystemError(errno, "statvfs", path);
    }
    return filesystems;
}

std::optional<Finding> judge_filesystem(const Filesystem& filesystem, const std::vector<StayingGroup>& groups) {
    Bytes size;
    std::uint64_t files = 0;
    for (const auto& group : groups) {
        size += group.size;
        files += group.files;
    }
    const bool fill_space = filesystem.lacks_space() && size.count > filesystem.size().count / kOneIn;
    const bool fill_inodes = filesystem.lacks_inodes() && files > filesystem.figures.f_files / kOneIn;
    if (!fill_space && !fill_inodes) return std::nullopt;

    const StayingGroup& largest =
        fill_space ? groups.front() : *std::ranges::max_element(groups, {}, &StayingGroup::files);
    const std::string free =
        fill_space ? fmt::format("{} of {}", filesystem.free(), filesystem.size())
                   : fmt::format("{} of {} inodes", filesystem.figures.f_favail, filesystem.figures.f_files);
    Finding finding{FindingKind::full_filesystem, Severity::warning};
    finding.text = fmt::format("{} has {} free; {} in {} there is from {} of {}", escape(*filesystem.folders.begin()),
                               free, largest.size, counted(largest.files, "file"),
                               counted(largest.jobs.size(), "ended job"), escape(largest.user));
    finding.advice = largest.advice.empty() ? "they stay because " + largest.reason : largest.advice;
    return finding;
}

}  // namespace

std::vector<Finding> find_full_filesystems(const Config& config, Duration longest) {
    const Deadline deadline(longest);
    std::vector<Finding> findings;
    for (const auto& [device, filesystem] : filesystems_of(config.settings)) {
        if (!filesystem.lacks_space() && !filesystem.lacks_inodes()) continue;
        const StayingQuery query{std::nullopt, "", filesystem.folders, deadline.left()};
        append(findings, judge_filesystem(filesystem, find_staying_things(config, query).groups));
    }
    return findings;
}

}  // namespace cgreap
