// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/phrases.h"
#include "epilog/render/reports.h"

namespace cgreap {
namespace {

std::string named_holders_text(const MemoryAccount& account, MemoryPart part) {
    constexpr std::size_t kMostShown = 4;
    std::vector<std::string> shown;
    for (const auto& holder : account.holders) {
        if (holder.part == part && !holder.name.empty() && shown.size() < kMostShown)
            shown.push_back(fmt::format("{} {}", excerpt(holder.name), holder.size));
    }
    return shown.empty() ? "" : ": " + join(shown, ", ");
}

}  // namespace

std::string account_text(const MemoryAccount& account) {
    std::string text = fmt::format("memory: the node has {}, and jobs can get {}", account.total, account.for_jobs());
    if (account.handed_out) text += fmt::format("; Slurm hands out {}", *account.handed_out);
    text += "\n";
    for (const MemoryPart part : values_of<MemoryPart>()) {
        const std::string size = to_string(account.size_of(part));
        text += fmt::format("  {:>5}  {}{}\n", size, part_in_words(part), named_holders_text(account, part));
    }
    for (const auto& [process, size] : account.nameless)
        text += fmt::format("  {} holds {} of shared memory that has no name\n", process_in_words(process), size);
    return text;
}

Json json_of(const std::optional<MemoryAccount>& account) {
    if (!account) return {};
    Json parts;
    for (const MemoryPart part : values_of<MemoryPart>()) parts[to_string(part)] = account->size_of(part).count;
    const auto json_of_holder = [](const NamelessHolder& holder) -> Json {
        return {{"pid", raw(holder.process.pid)}, {"command", holder.process.command}, {"bytes", holder.size.count}};
    };
    return {{"total_bytes", account->total.count},
            {"handed_out_bytes", json_of(account->handed_out)},
            {"for_jobs_bytes", account->for_jobs().count},
            {"shortfall_bytes", account->handed_out ? Json(account->shortfall().count) : Json()},
            {"parts", std::move(parts)},
            {"holders", json_of(account->holders)},
            {"nameless", transformed(account->nameless, json_of_holder)}};
}

Json json_of(const std::vector<MemoryHolder>& holders) {
    Json all = Json::array();
    for (const auto& holder : holders)
        all.push_back({{"part", to_string(holder.part)}, {"name", json_of(holder.name)}, {"bytes", holder.size.count}});
    return all;
}

}  // namespace cgreap
