// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/drain_store.h"

#include <fcntl.h>

#include "common/base/format.h"
#include "common/state/entry.h"

namespace cgreap {

namespace {

constexpr const char* kSettled = "not-drained.stamp";
constexpr const char* kFaultyProcesses = "faulty-processes";

std::string resume_file_of(const std::string& node) { return fmt::format("cgreap-{}.resumes", node); }

}  // namespace

std::optional<Bytes> DrainStore::settled_at_log_size() const {
    const auto dir = state_.find_if_usable();
    // A file that cannot be removed says nothing about today.
    const auto text = dir && !dir->read_only() ? dir->read(kSettled) : std::nullopt;
    if (!text) return std::nullopt;
    Bytes log_size;
    for (const auto& entry : Entry::decode(*text)) entry.get("log_size", log_size);
    return log_size;
}

void DrainStore::settle(Bytes log_size) const {
    replace_file(state_.create(), kSettled, Entry("settled").put("log_size", log_size).encode());
}

void DrainStore::unsettle() const {
    if (const auto dir = state_.find_if_usable()) dir->remove_file(kSettled);
}

std::vector<FaultyProcess> DrainStore::faulty_processes() const {
    std::vector<FaultyProcess> processes;
    for (const auto& entry : Entry::decode(state_.read(kFaultyProcesses).value_or("")))
        processes.push_back(from_entry<FaultyProcess>(entry));
    return processes;
}

void DrainStore::save_faulty_processes(const std::vector<FaultyProcess>& processes) const {
    std::string text;
    for (const auto& process : processes) text += to_entry("process", process).encode();
    if (text != state_.read(kFaultyProcesses).value_or("")) replace_file(state_.create(), kFaultyProcesses, text);
}

Fd DrainStore::lock() const {
    const auto dir = state_.find_if_usable();
    if (!dir) return {};
    Fd file(::openat(dir->fd().get(), "node-state.lock", O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    if (!file) return {};
    try_lock_until(file, Deadline(4s));
    file.keep_from_children();
    return file;
}

std::vector<Time> read_resume_times(const std::string& spool_dir, const std::string& node) {
    std::vector<Time> times;
    for (const auto& entry : Entry::decode(Dir::open(spool_dir).read(resume_file_of(node)).value_or("")))
        entry.get("at", times.emplace_back());
    return times;
}

void save_resume_times(const std::string& spool_dir, const std::string& node, const std::vector<Time>& times) {
    std::string text;
    for (const Time time : times) text += Entry("resume").put("at", time).encode();
    replace_file(Dir::open(spool_dir), resume_file_of(node), text);
}

}  // namespace cgreap
