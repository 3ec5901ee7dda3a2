// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/sources.h"

#include <fcntl.h>

#include <cerrno>

#include "common/sys/dir.h"
#include "common/sys/lists.h"

namespace cgreap {
namespace {

constexpr const char* kUnknownVersion = "?";

std::string version_of_files(const std::string& pattern) {
    std::vector<std::string> paths = expand_glob(pattern);
    if (paths.empty()) paths.push_back(pattern);
    std::string version;
    for (const auto& path : paths) {
        // NFS asks its server when a file is opened, and may answer a bare stat from its cache.
        const Fd file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
        if (!file && errno == ENOENT) return "none";
        struct stat status {};
        if (::fstat(file.get(), &status) != 0 || may_change_unseen(status.st_ctim)) return kUnknownVersion;
        version += fmt::format("{}:{}.{};", status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    }
    return version;
}

}  // namespace

void Sources::add(const std::string& pattern) {
    patterns.push_back(pattern);
    versions.push_back(version_of_files(pattern));
}

void Sources::add(const Sources& others) {
    append(patterns, others.patterns);
    append(versions, others.versions);
}

bool Sources::are_unchanged() const {
    if (boot != boot_id() || std::ranges::count(versions, kUnknownVersion) > 0) return false;
    return transformed(patterns, version_of_files) == versions;
}

}  // namespace cgreap
