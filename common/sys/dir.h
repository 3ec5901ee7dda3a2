// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/stat.h>
#include <sys/statfs.h>

#include <functional>

#include "common/sys/fd.h"

namespace cgreap {

struct FileId {
    dev_t device = 0;
    std::uint64_t inode = 0;

    auto operator<=>(const FileId&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm on <=>
};

struct DirEntry {
    std::string name;
    std::uint64_t inode = 0;
};

// For a timespec and for a statx_timestamp.
Time time_of(const auto& time) { return Time(std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec / 1'000'000)); }

inline Time modified_at(const struct stat& status) { return time_of(status.st_mtim); }

// Whether a file's time is so recent that another change could come within the same tick of the file's clock.
bool may_change_unseen(timespec changed);

// A whole file, or nothing if there is none.
std::optional<std::string> read_file(const std::string& path, Bytes limit = kLargestFile);
// The same with one call less, for a kernel's file of one record.
std::optional<std::string> read_short_file(const std::string& path);
bool path_exists(const std::string& path);
bool is_executable(const std::string& path);
std::vector<std::string> expand_glob(const std::string& pattern);

// An open directory. What is inside it is reached through the descriptor, and links there are not followed.
// What has vanished reads as nothing; any other failure throws.
class Dir {
public:
    static std::optional<Dir> find(const std::string& path);
    static Dir open(const std::string& path);

    const Fd& fd() const { return fd_; }
    const std::string& path() const { return path_; }  // for messages
    std::string path_of(std::string_view name) const;

    struct stat status() const;
    std::optional<struct stat> status_of(const std::string& name) const;
    bool has(const std::string& name) const { return status_of(name).has_value(); }
    struct statfs filesystem() const;
    bool read_only() const;

    std::optional<Dir> child(const std::string& name) const;
    // Refuses whatever is mounted over the entry, or has taken its name since the listing.
    std::optional<Dir> child(const DirEntry& entry) const;
    // The same directory under a descriptor of its own, and so with locks of its own.
    Dir reopen() const { return open_relative(".", path_); }
    // The parent, found through the descriptor, so that depth costs neither descriptors nor path length.
    Dir parent(std::string path) const { return open_relative("..", std::move(path)); }

    std::vector<DirEntry> subdirectories() const { return list(true); }
    std::vector<DirEntry> entries() const { return list(false); }
    // For a directory of any size. The listing ends early when `visit` returns false.
    void for_each_entry(const std::function<bool(DirEntry entry, bool is_directory)>& visit) const;

    // Invalid if the file is missing. New files are for root only.
    Fd open_file(const std::string& name, int flags) const;
    std::optional<std::string> read(const std::string& name) const;
    std::optional<std::string> read_link(const std::string& name) const;
    std::optional<std::uint64_t> read_number(const std::string& name) const;

    // These return 0 or errno: on cgroupfs a refusal is an answer, not a failure.
    int write(const std::string& name, std::string_view text) const;
    int make_dir(const std::string& name, mode_t mode) const;
    int remove_dir(const std::string& name) const;
    int remove_file(const std::string& name) const;
    int rename(const std::string& from, const std::string& to) const;

    // Throws unless the code is 0 or means that the thing is gone.
    void check(int code, std::string_view operation, std::string_view name) const;

private:
    Dir(Fd fd, std::string path) : fd_(std::move(fd)), path_(std::move(path)) {}
    Dir open_relative(const char* name, std::string path) const;
    std::vector<DirEntry> list(bool directories_only) const;

    Fd fd_;
    std::string path_;
    mutable bool listed_ = false;
};

}  // namespace cgreap
