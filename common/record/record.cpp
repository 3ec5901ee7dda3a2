// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/record/record.h"

#include <sys/sysmacros.h>

#include <algorithm>

#include "common/base/format.h"
#include "common/proc/mounts.h"
#include "common/slurm/cgroup_names.h"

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

std::optional<DeviceSet> Record::allowed_devices() const {
    std::optional<DeviceSet> allowed;
    for (const auto& step : steps) {
        if (!step.devices) continue;
        if (!allowed) allowed.emplace();
        allowed->insert(step.devices->begin(), step.devices->end());
    }
    return allowed;
}

std::size_t Record::gpu_count() const {
    std::set<std::string_view> indexes;
    for (const auto& step : steps) {
        for (const auto index : split(step.gpus, ",")) indexes.insert(index);
    }
    return indexes.size();
}

std::string encode(const Run& run) { return to_entry("run", run).encode(); }
std::string encode(const StepEnd& end) { return to_entry("step_end", end).encode(); }
std::string encode(const EndedMark& mark) { return to_entry("ended", mark).encode(); }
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

std::optional<Record> decode_record(std::string_view text) {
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

std::optional<EndedMark> decode_mark(std::string_view text) { return first_of_kind<EndedMark>(text, "ended"); }

Oom judge_oom(const MemoryEvents& events, const Run& run) {
    if (!events.oom_kills) return Oom::unknown;
    if (*events.oom_kills <= run.inherited_oom_kills) return Oom::none;
    return events.limit_ooms > run.inherited_limit_ooms ? Oom::job_limit : Oom::node;
}

}  // namespace cgreap
