// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/memory/shortage.h"

#include <array>

#include "common/job/phrases.h"

namespace cgreap {
namespace {

// How long the memory has to stay back, by the number of relapses.
// The last time also applies while the shortfall is just under MemoryWarning.
constexpr std::array<Duration, 4> kTimesToStayBack{10s, 1min, 5min, 30min};

Bytes allowed_shortfall(const MemoryAccount& account, const Settings& settings) {
    return settings.memory_warning.of(account.handed_out.value_or(Bytes{}));
}

// The three largest at most, without those that are slight beside the first.
std::vector<MemoryHolder> largest_causes(const MemoryAccount& account) {
    constexpr std::size_t kMostCauses = 3;
    std::vector<MemoryHolder> causes;
    for (const auto& holder : account.holders) {
        if (account.counts_for_jobs(holder.part)) continue;
        const bool is_slight = !causes.empty() && holder.size.count < causes.front().size.count / 10;
        if (!is_slight && causes.size() < kMostCauses) causes.push_back(holder);
    }
    return causes;
}

// Some drivers keep freed pages in pools that meminfo does not show, and give them back only when they are asked to.
void run_shrinkers() {
    constexpr Duration kLongestShrinking = 5s;
    call_in_child(Deadline(kLongestShrinking), [] { return Dir::open("/proc/sys/vm").write("drop_caches", "2") == 0; });
}

// Nothing if the memory cannot be read.
std::optional<MemorySupply> look_at_supply(Node& node) {
    std::optional<MemorySupply> supply;
    const auto error = failure_of([&] { supply = judge_supply(take_quick_memory_account(node), node.settings()); });
    if (error) node.log().debug("phase=account error=\"{}\"", *error);
    return supply;
}

// The same, but it stores and returns what has become of the shortage.
std::optional<ShortageStage> watch_shortage(Node& node) {
    auto supply = look_at_supply(node);
    const Shortage before = node.state().load(kShortageFile).value_or(Shortage{});
    const bool would_begin = supply == MemorySupply::too_little && before.stage != ShortageStage::present;
    if (would_begin && node.present_jobs(0ms).empty()) {
        run_shrinkers();
        supply = look_at_supply(node);
    }
    if (!supply) return std::nullopt;
    const Shortage after = follow_shortage(before, *supply, node.now());
    if (after.stage == before.stage) return after.stage;
    // On a StateDir that is full, an older stage must not keep the node drained for ever.
    if (!node.try_to_store([&] { node.state().save(kShortageFile, after); }))
        node.state().remove_if_possible(kShortageFile);
    return after.stage;
}

}  // namespace

std::optional<Bytes> memory_handed_out(const SlurmConf& conf, std::string_view node_name, Bytes total) {
    const auto listed = conf.node_named(node_name);
    if (!listed) return std::nullopt;
    const bool may_promise_more = list_has(conf.value("SlurmdParameters"), "config_overrides");
    return may_promise_more ? std::min(listed->memory, total) : listed->memory;
}

MemorySupply judge_supply(const MemoryAccount& account, const Settings& settings) {
    const Bytes allowed = allowed_shortfall(account, settings);
    if (account.shortfall() > allowed) return MemorySupply::too_little;
    const Bytes nearly_allowed{allowed.count / 10 * 9};
    return account.shortfall() > nearly_allowed ? MemorySupply::barely_enough : MemorySupply::ample;
}

std::optional<Finding> judge_memory(const MemoryAccount& account, const Settings& settings) {
    if (judge_supply(account, settings) != MemorySupply::too_little) return std::nullopt;
    const Bytes handed_out = account.handed_out.value_or(Bytes{});
    const auto causes = largest_causes(account);
    Finding finding{.kind = FindingKind::memory, .severity = Severity::warning};
    finding.text = fmt::format("jobs can get {} of memory, which is {} less than the {} that Slurm hands out",
                               account.for_jobs(), account.shortfall(), handed_out);
    if (handed_out > account.total) finding.text += fmt::format("; the node has only {}", account.total);
    if (!causes.empty()) finding.text += "; there is " + holders_in_words(causes);
    const bool lacks_hardware = causes.empty() || handed_out - account.total > causes.front().size;
    finding.advice = lacks_hardware ? "look for a failed memory module, or lower RealMemory in slurm.conf"
                                    : advice_for(causes.front().part);
    const bool is_mostly_nameless =
        !account.nameless.empty() && account.nameless.front().size.count > account.shortfall().count / 2;
    if (is_mostly_nameless) {
        const auto& [process, size] = account.nameless.front();
        finding.text += fmt::format("; {} holds {} of shared memory that has no name", process_in_words(process), size);
        finding.advice = fmt::format("end process {}, if nobody needs it", process.pid);
    }
    return finding;
}

Shortage follow_shortage(const Shortage& before, MemorySupply supply, Timestamp now) {
    const Duration lasted = before.since ? now - *before.since : kLongestDuration;
    if (supply == MemorySupply::too_little) {
        if (before.stage == ShortageStage::present) return before;
        if (before.stage == ShortageStage::passing) return {ShortageStage::present, now, before.relapses};
        const bool is_relapse = lasted < 24h;
        return {ShortageStage::present, now, is_relapse ? before.relapses + 1 : 0};
    }
    if (before.stage == ShortageStage::over) return before;
    if (before.stage == ShortageStage::present) return {ShortageStage::passing, now, before.relapses};

    const std::size_t last = kTimesToStayBack.size() - 1;
    const std::size_t step = supply == MemorySupply::ample ? std::min<std::size_t>(before.relapses, last) : last;
    return lasted < kTimesToStayBack.at(step) ? before : Shortage{ShortageStage::over, now, before.relapses};
}

std::optional<bool> is_short_of_memory(Node& node) {
    const auto supply = look_at_supply(node);
    return supply ? std::optional(supply == MemorySupply::too_little) : std::nullopt;
}

// A shortage that is passing, or a look that has failed, keeps a drain but is no reason for a new one.
bool is_reason_for_drain(Node& node, bool is_drained_for_memory) {
    if (is_drained_for_memory) return watch_shortage(node) != ShortageStage::over;
    // Without Slurm's root, the memory of running jobs cannot be told from that of services.
    if (!node.settings().drain.contains(DrainKind::memory) || !node.layout().has_root()) return false;
    return watch_shortage(node) == ShortageStage::present;
}

bool has_lasting_shortage(Node& node) {
    const bool is_noted = node.state().load(kShortageFile).value_or(Shortage{}).stage != ShortageStage::over;
    return is_noted && watch_shortage(node) != ShortageStage::over;
}

}  // namespace cgreap
