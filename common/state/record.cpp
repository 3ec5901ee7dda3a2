// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/record.h"

#include <sys/sysmacros.h>

namespace cgreap {
namespace {

// A step's paths are stored under "@CONTROLLERS", which is a bare "@" on v2.
constexpr std::string_view kHierarchyKey = "@";

std::string encode_devices(const DeviceSet& devices) {
    std::vector<std::string> numbers;
    for (const dev_t device : devices) numbers.push_back(fmt::format("{}:{}", major(device), minor(device)));
    return numbers.empty() ? "none" : join(numbers, ",");
}

DeviceSet decode_devices(std::string_view text) {
    DeviceSet devices;
    for (const auto number : split(text == "none" ? "" : text, ",")) devices.insert(parse_device_number(number, 10));
    return devices;
}

// The first step after the extern one tells what that could not.
void complete_run(Record& record) {
    const auto first = std::ranges::find_if(record.steps, [](const Step& step) { return step.id != "extern"; });
    if (first == record.steps.end()) return;
    if (record.run.array.empty()) record.run.array = first->array;
    if (record.run.restarts == 0) record.run.restarts = first->restarts.value_or(0);
}

}  // namespace

bool Record::has_step(std::string_view id) const {
    return std::ranges::any_of(steps, [&](const Step& step) { return step.id == id; });
}

bool Record::has_lasting_step() const { return std::ranges::any_of(steps, is_lasting_step, &Step::id); }

std::string encode_sluid(std::string_view sluid) { return Entry("sluid").put("name", sluid).encode(); }

std::string encode(const Step& step) {
    Entry entry("step");
    entry.put("id", step.id).put("forked", step.forked).put("gpus", step.gpus).put("session", step.session);
    entry.put("array_task", step.array).put("restarts", step.restarts);
    if (step.devices) entry.put("devices", encode_devices(*step.devices));
    for (const auto& [controllers, path] : step.cgroups)
        entry.put(std::string(kHierarchyKey) + escape(controllers, " ="), path);
    return entry.encode();
}

Step decode_step(const Entry& entry) {
    Step step;
    entry.get("id", step.id).get("forked", step.forked).get("gpus", step.gpus).get("session", step.session);
    entry.get("array_task", step.array).get("restarts", step.restarts);
    std::string devices;
    entry.get("devices", devices);
    if (!devices.empty()) step.devices = decode_devices(devices);
    for (const auto& [key, path] : entry.fields()) {
        if (key.starts_with(kHierarchyKey)) step.cgroups.push_back({unescape(key.substr(kHierarchyKey.size())), path});
    }
    return step;
}

std::optional<Record> Record::from_lines(std::string_view text) {
    const auto entries = Entry::decode(text);
    const auto run = std::ranges::find(entries, "run", &Entry::kind);
    if (run == entries.end()) return std::nullopt;
    Record record{.run = from_entry<Run>(*run)};
    for (const auto& entry : entries) {
        if (entry.kind() == "step") record.steps.push_back(decode_step(entry));
        if (entry.kind() == "step_end") record.ends.push_back(from_entry<StepEnd>(entry));
        if (entry.kind() != "sluid") continue;
        std::string name;
        entry.get("name", name);
        if (is_sluid(name) && std::ranges::count(record.sluids, name) == 0) record.sluids.push_back(name);
    }
    complete_run(record);
    return record;
}

Oom judge_oom(std::optional<std::uint64_t> kills, std::uint64_t limit_ooms, const Run& run) {
    if (!kills) return Oom::unknown;
    if (*kills <= run.inherited_oom_kills) return Oom::none;
    return limit_ooms > run.inherited_limit_ooms ? Oom::job_limit : Oom::node;
}

void note_starting_step(const Store& state, JobId job, const RunDecision& decide) {
    const Dir lock = state.lock_briefly();
    const auto old_mark = state.load(kMarkFile, job);
    // First, and whatever fails later: with the mark there, a worker would take the job for dead between steps.
    const auto error = failure_of([&] { state.remove(kMarkFile, job); });
    const auto old_record = state.load(kRecordFile, job);
    const auto run = decide(old_record, old_mark);
    if (error) throw Error(*error);
    if (!run) return;
    std::string text = encode(*run);
    const auto sluids = old_record ? old_record->sluids : std::vector<std::string>{};
    for (const auto& sluid : std::span(sluids).last(std::min(sluids.size(), kMostDetails))) text += encode_sluid(sluid);
    // On a StateDir that is full, the earlier run's record must not pass for this one's.
    if (old_record) state.remove(kRecordFile, job);
    state.save_text(kRecordFile, text, job);
}

void extend_record(const Store& state, JobId job, std::string_view lines, Weight weight) {
    // A job may have tens of thousands of steps.
    const Bytes longest = weight == Weight::essential ? kib(256) : kib(128);
    const auto status = state.status_of(kRecordFile, job);
    if (status && size_of(status) < longest) state.append(kRecordFile, lines, job);
}

}  // namespace cgreap
