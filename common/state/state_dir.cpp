// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/state_dir.h"

#include <fcntl.h>

#include <cerrno>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"

namespace cgreap {
namespace {

bool is_private(const struct stat& status) {
    // Whatever acts on jobs runs as root. Only the unit tests run as another user.
    const bool is_ours = status.st_uid == 0 || status.st_uid == ::getuid();
    return is_ours && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void require_private(const Dir& dir) {
    if (!is_private(dir.status())) {
        throw Error(
            fmt::format("StateDir {} must belong to root, and nobody else may write to it", escape(dir.path())));
    }
}

}  // namespace

std::optional<Dir> StateDir::find_parent() const {
    auto parent = Dir::find(parent_);
    if (parent) require_private(*parent);
    return parent;
}

// It is used dozens of times for each job. While it is the same folder, its parent is not looked at again.
bool StateDir::is_checked(const struct stat& status) const {
    return *checked_inode_ == std::pair{status.st_dev, status.st_ino} && is_private(status);
}

std::optional<Dir> StateDir::find() const {
    if (auto dir = *checked_inode_ ? Dir::find(path()) : std::nullopt) {
        if (is_checked(dir->status())) return dir;
    }
    const auto parent = find_parent();
    if (!parent) return std::nullopt;
    auto dir = parent->child(node_);
    if (!dir) return std::nullopt;
    require_private(*dir);
    const auto status = dir->status();
    *checked_inode_ = {status.st_dev, status.st_ino};
    return dir;
}

Dir StateDir::create_parent() const {
    if (::mkdir(parent_.c_str(), 0700) != 0 && errno != EEXIST) throw SystemError(errno, "create", parent_);
    auto parent = find_parent();
    if (!parent) throw SystemError(ENOENT, "open", parent_);
    return std::move(*parent);
}

Dir StateDir::create() const {
    if (auto dir = find()) return std::move(*dir);
    const int code = create_parent().make_dir(node_, 0700);
    if (code != 0 && code != EEXIST) throw SystemError(code, "create", path());
    auto dir = find();
    if (!dir) throw SystemError(ENOENT, "open", path());
    return std::move(*dir);
}

void StateDir::create_stamp(const std::string& name) const { create().open_file(name, O_RDONLY | O_CREAT); }

std::optional<Dir> StateDir::find_parent_if_usable() const {
    return value_unless_failed([&] { return find_parent(); }).value_or(std::nullopt);
}

std::optional<Dir> StateDir::find_if_usable() const {
    return value_unless_failed([&] { return find(); }).value_or(std::nullopt);
}

std::optional<std::string> StateDir::read(const std::string& name) const {
    struct stat status {};
    if (*checked_inode_ && ::stat(path().c_str(), &status) == 0 && is_checked(status))
        return read_plain_file(path() + "/" + name);
    const auto dir = find_if_usable();
    return dir ? dir->read(name) : std::nullopt;
}

std::map<std::string, Time> StateDir::files_ending_in(std::string_view ending) const {
    std::map<std::string, Time> files;
    const auto dir = find_if_usable();
    for (const auto& [name, inode] : dir ? dir->entries() : std::vector<DirEntry>{}) {
        const auto status = name.ends_with(ending) ? dir->status_of(name) : std::nullopt;
        if (status) files.emplace(name.substr(0, name.size() - ending.size()), modified_at(*status));
    }
    return files;
}

void StateDir::remove_if_there(const std::string& name) const {
    if (const auto dir = find_if_usable()) dir->remove_file(name);
}

void replace_file(const Dir& dir, const std::string& name, std::string_view text, mode_t mode) {
    const std::string draft = fmt::format("{}.{}.draft", name, ::getpid());
    // MetricsFile's folder may be another account's, so never write to a file that is there already.
    dir.remove_file(draft);
    const Fd file = dir.open_file(draft, O_WRONLY | O_CREAT | O_EXCL);
    int code = file ? write_all(file.get(), text) : ENOENT;
    if (code == 0 && mode != 0600 && ::fchmod(file.get(), mode) != 0) code = errno;
    if (code == 0) code = dir.rename(draft, name);
    if (code == 0) return;
    dir.remove_file(draft);
    throw SystemError(code, "write", dir.path_of(name));
}

void append_to_file(const Dir& dir, const std::string& name, std::string_view text) {
    const Fd file = dir.open_file(name, O_WRONLY | O_CREAT | O_APPEND);
    const int code = file ? write_all(file.get(), text) : ENOENT;
    if (code != 0) throw SystemError(code, "write", dir.path_of(name));
}

Duration age_of(Time modified) { return std::chrono::abs(wall_clock() - modified); }

Dir lock_briefly(Dir dir) {
    try_lock_until(dir.fd(), Deadline(1s));
    return dir;
}

}  // namespace cgreap
