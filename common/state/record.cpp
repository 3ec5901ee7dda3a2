// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/record.h"

#include <algorithm>

#include "common/slurm/cgroup_names.h"

namespace cgreap {
namespace {

// A step's paths are stored under "@CONTROLLERS", which is a bare "@" on v2.
constexpr std::string_view kHierarchyKey = "@";

}  // namespace

bool Record::has_step(std::string_view id) const {
    return std::ranges::any_of(steps, [&](const Step& step) { return step.id == id; });
}

std::string encode(const Run& run) { return to_entry("run", run).encode(); }
std::string encode(const StepEnd& end) { return to_entry("step_end", end).encode(); }
std::string encode(const EndedMark& mark) { return to_entry("ended", mark).encode(); }
std::string encode_sluid(std::string_view sluid) { return Entry("sluid").put("name", sluid).encode(); }

std::string encode(const Step& step) {
    Entry entry("step");
    entry.put("id", step.id).put("forked", step.forked).put("gpus", step.gpus).put("session", step.session);
    for (const auto& [controllers, path] : step.cgroups)
        entry.put(std::string(kHierarchyKey) + escape(controllers, " ="), path);
    return entry.encode();
}

Step decode_step(const Entry& entry) {
    Step step;
    entry.get("id", step.id).get("forked", step.forked).get("gpus", step.gpus).get("session", step.session);
    for (const auto& [key, path] : entry.fields()) {
        if (key.starts_with(kHierarchyKey)) step.cgroups.push_back({unescape(key.substr(kHierarchyKey.size())), path});
    }
    return step;
}

std::optional<Record> decode_record(std::string_view text) {
    const auto entries = Entry::decode(text);
    const auto run = first_of_kind<Run>(entries, "run");
    if (!run) return std::nullopt;
    Record record{.run = *run};
    for (const auto& entry : entries) {
        if (entry.kind() == "step") record.steps.push_back(decode_step(entry));
        if (entry.kind() == "step_end") record.ends.push_back(from_entry<StepEnd>(entry));
        if (entry.kind() != "sluid") continue;
        std::string name;
        entry.get("name", name);
        if (is_sluid(name) && std::ranges::count(record.sluids, name) == 0) record.sluids.push_back(name);
    }
    return record;
}

std::optional<EndedMark> decode_mark(std::string_view text) {
    return first_of_kind<EndedMark>(Entry::decode(text), "ended");
}

Oom judge_oom(const MemoryEvents& events, const Run& run) {
    if (!events.oom_kills) return Oom::unknown;
    if (*events.oom_kills <= run.inherited_oom_kills) return Oom::none;
    return events.limit_ooms > run.inherited_limit_ooms ? Oom::job_limit : Oom::node;
}

}  // namespace cgreap
