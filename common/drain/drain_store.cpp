// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/drain/drain_store.h"

#include <fcntl.h>

#include "common/base/format.h"
#include "common/sys/entry.h"

namespace cgreap {

namespace {

constexpr const char* kSettled = "not-drained.stamp";
constexpr const char* kFaultyProcesses = "faulty-processes";

std::string earlier_drain_file_of(const std::string& node) { return fmt::format("cgreap-{}.drain", node); }
std::string resume_file_of(const std::string& node) { return fmt::format("cgreap-{}.resumes", node); }

}  // namespace

std::optional<Bytes> DrainStore::settled_at_log_size() const {
    const auto dir = state_.find_if_usable();
    // On a read-only filesystem the stamp cannot have been removed, so it may be out of date.
    const auto text = dir && !dir->read_only() ? dir->read(kSettled) : std::nullopt;
    if (!text) return std::nullopt;
    Bytes log_size;
    for (const auto& entry : Entry::decode(*text)) entry.get("log_size", log_size);
    return log_size;
}

void DrainStore::settle(Bytes log_size) const {
    replace_file(state_.create(), kSettled, Entry("settled").put("log_size", log_size).encode());
}

void DrainStore::unsettle() const { state_.remove_if_there(kSettled); }

std::vector<FaultyProcess> DrainStore::faulty_processes() const {
    return all_of_kind<FaultyProcess>(state_.read(kFaultyProcesses).value_or(""), "process");
}

void DrainStore::save_faulty_processes(const std::vector<FaultyProcess>& processes) const {
    std::string text;
    for (const auto& process : processes) text += to_entry("process", process).encode();
    if (text != state_.read(kFaultyProcesses).value_or("")) replace_file(state_.create(), kFaultyProcesses, text);
}

std::optional<EarlierDrain> read_earlier_drain(const Settings& settings) {
    const auto spool = Dir::find(settings.spool_dir);
    const auto text = spool ? spool->read(earlier_drain_file_of(settings.node_name)) : std::nullopt;
    if (!text) return std::nullopt;
    // A file that a crash has torn still says that the node may have been drained.
    return first_of_kind<EarlierDrain>(*text, "earlier_drain").value_or(EarlierDrain{});
}

void save_earlier_drain(const Settings& settings, const std::optional<EarlierDrain>& drain) {
    const Dir spool = Dir::open(settings.spool_dir);
    const std::string file = earlier_drain_file_of(settings.node_name);
    if (drain) {
        replace_file(spool, file, to_entry("earlier_drain", *drain).encode());
    } else {
        spool.check(spool.remove_file(file), "remove", file);
    }
}

bool looks_after_node_state(const Settings& settings) {
    if (settings.dry_run) return false;
    return !settings.drain.empty() || settings.resume || read_earlier_drain(settings);
}

std::vector<Time> read_resume_times(const Settings& settings) {
    std::vector<Time> times;
    for (const auto& entry :
         Entry::decode(Dir::open(settings.spool_dir).read(resume_file_of(settings.node_name)).value_or("")))
        entry.get("at", times.emplace_back());
    return times;
}

void save_resume_times(const Settings& settings, const std::vector<Time>& times) {
    std::string text;
    for (const Time time : times) text += Entry("resume").put("at", time).encode();
    replace_file(Dir::open(settings.spool_dir), resume_file_of(settings.node_name), text);
}

}  // namespace cgreap
