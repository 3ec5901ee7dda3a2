// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/memory/shortage.h"

#include "common/memory/holder_phrases.h"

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

}  // namespace cgreap
