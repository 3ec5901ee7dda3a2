// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/store.h"

#include <fcntl.h>
#include <unistd.h>

namespace cgreap {
namespace {

bool is_private(const struct stat& status) {
    // Whatever acts on jobs runs as root. Only the unit tests run as another user.
    const bool is_ours = status.st_uid == 0 || status.st_uid == ::getuid();
    return is_ours && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void require_private(const Dir& dir) {
    if (!is_private(dir.status()))
        throw Error("StateDir {} must belong to root, and nobody else may write to it", escape(dir.path()));
}

}  // namespace

void replace_file(const Dir& dir, const std::string& name, std::string_view text, mode_t mode) {
    const std::string draft = name_of(kDraftFile, fmt::format("{}.{}", name, ::getpid()));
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

Store Store::in_spool(const std::string& spool_dir, const std::string& node) {
    Store spool(spool_dir, "");
    spool.prefix_ = "cgreap-" + node;
    return spool;
}

std::optional<Dir> Store::find() const {
    auto dir = Dir::find(path());
    if (!dir || is_spool()) return dir;
    const auto status = dir->status();
    // It is used dozens of times for each job. While it is the same folder, its parent is not looked at again.
    if (*checked_ == FileId{status.st_dev, status.st_ino} && is_private(status)) return dir;
    const Dir parent = Dir::open(parent_);
    require_private(parent);
    if (!node_.empty()) dir = parent.child(node_);
    if (dir) require_private(*dir);
    *checked_ = {status.st_dev, status.st_ino};
    return dir;
}

Dir Store::create() const {
    if (auto dir = find()) return std::move(*dir);
    if (!is_spool() && ::mkdir(parent_.c_str(), 0700) != 0 && errno != EEXIST)
        throw SystemError(errno, "create", parent_);
    const auto parent = node_.empty() ? std::nullopt : of_host().find();
    const int code = parent ? parent->make_dir(node_, 0700) : 0;
    if (code != 0 && code != EEXIST) throw SystemError(code, "create", path());
    auto dir = find();
    if (!dir) throw SystemError(ENOENT, "open", path());
    return std::move(*dir);
}

std::optional<Dir> Store::find_if_usable() const {
    return is_spool() ? find() : value_unless_failed([&] { return find(); }).value_or(std::nullopt);
}

bool Store::can_be_written() const {
    const auto dir = find_if_usable();
    return dir && !dir->read_only();
}

Dir Store::lock_briefly() const {
    Dir dir = create();
    try_lock_until(dir.fd(), Deadline(1s));
    return dir;
}

std::string Store::read(const std::string& name) const {
    const auto dir = find_if_usable();
    return dir ? dir->read(prefix_ + name).value_or("") : "";
}

std::optional<struct stat> Store::stat(const std::string& name) const {
    const auto dir = find_if_usable();
    return dir ? dir->status_of(prefix_ + name) : std::nullopt;
}

std::map<std::string, Time> Store::files_ending_in(std::string_view ending) const {
    std::map<std::string, Time> files;
    const auto dir = find_if_usable();
    for (const auto& [name, inode] : dir ? dir->entries() : std::vector<DirEntry>{}) {
        const auto status = name.starts_with(prefix_) && name.ends_with(ending) ? dir->status_of(name) : std::nullopt;
        if (!status) continue;
        const std::size_t length_of_key = name.size() - prefix_.size() - ending.size();
        files.emplace(name.substr(prefix_.size(), length_of_key), modified_at(*status));
    }
    return files;
}

void Store::add_to(const std::string& name, std::string_view lines) const {
    const Dir dir = create();
    const Fd file = dir.open_file(prefix_ + name, (lines.empty() ? O_RDONLY : O_WRONLY) | O_CREAT | O_APPEND);
    const int code = file ? write_all(file.get(), lines) : ENOENT;
    if (code != 0) throw SystemError(code, "write", dir.path_of(name));
}

void Store::unlink(const std::string& name) const {
    if (const auto dir = find_if_usable()) dir->check(dir->remove_file(prefix_ + name), "remove", prefix_ + name);
}

}  // namespace cgreap
