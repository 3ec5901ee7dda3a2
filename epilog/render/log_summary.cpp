// SPDX-License-Identifier: GPL-2.0-or-later
#include "epilog/render/log_summary.h"

#include <algorithm>
#include <array>

#include "common/base/format.h"
#include "common/base/text.h"
#include "epilog/render/json.h"
#include "epilog/render/table.h"

namespace cgreap {
namespace {

constexpr std::size_t kNamesInTable = 3;
constexpr std::size_t kNamesInJson = 10;
constexpr std::size_t kRowsInTable = 10;

// One of the figures, as a number in the unit of its JSON field.
struct Measure {
    const char* title;
    const char* field;
    std::uint64_t (*of)(const Figures&);
    std::string (*text)(std::uint64_t) = [](std::uint64_t count) { return std::to_string(count); };
};

constexpr Measure kStuckJobsMeasure{"stuck jobs", "stuck_jobs", [](const Figures& all) { return all.stuck_jobs; }};
constexpr Measure kDrainsMeasure{"drains", "drains", [](const Figures& all) { return all.drains; }};
constexpr Measure kOutOfServiceMeasure{
    "out of service", "out_of_service_seconds",
    [](const Figures& all) { return static_cast<std::uint64_t>(all.out_of_service / 1s); },
    [](std::uint64_t seconds) { return format_duration(std::chrono::seconds(seconds)); }};

constexpr std::array kMeasures{
    Measure{"jobs", "jobs", [](const Figures& all) { return all.jobs; }},
    Measure{"memory freed", "reclaimed_bytes", [](const Figures& all) { return all.reclaimed.count; },
            [](std::uint64_t count) { return to_string(Bytes{count}); }},
    Measure{"processes killed", "killed_processes", [](const Figures& all) { return all.killed_processes; }},
    Measure{"files removed", "removed_files", [](const Figures& all) { return all.removed_files; }},
    Measure{"IPC objects removed", "removed_ipc", [](const Figures& all) { return all.removed_ipc; }},
    Measure{"OOM kills", "oom_kills", [](const Figures& all) { return all.oom_kills; }},
    kStuckJobsMeasure,
    kDrainsMeasure,
    kOutOfServiceMeasure};

const Figures& figures_in(const Figures& figures) { return figures; }
const Figures& figures_in(const FigureShares& shares) { return shares.total; }

// The entries of a map that have the most of a figure. Equal ones go by name, so that the order is always the same.
template <class Map>
auto top_entries(const Map& map, const Measure& measure, std::size_t most) {
    const auto amount = [&](const auto* entry) { return measure.of(figures_in(entry->second)); };
    std::vector<const typename Map::value_type*> entries;
    for (const auto& entry : map) {
        if (amount(&entry) > 0) entries.push_back(&entry);
    }
    std::ranges::sort(entries, [&](const auto* a, const auto* b) {
        return amount(a) != amount(b) ? amount(a) > amount(b) : a->first < b->first;
    });
    entries.resize(std::min(entries.size(), most));
    return entries;
}

std::string logged_mount(const std::string& mount) { return mount == "unknown" ? "" : unescape(mount); }

Cell total_cell(const FigureShares& shares, const Measure& measure) { return {measure.text(measure.of(shares.total))}; }

Cell top_cell(const FigureShares::ByName& shares, const Measure& measure) {
    std::vector<std::string> tops;
    for (const auto* entry : top_entries(shares, measure, kNamesInTable))
        tops.push_back(fmt::format("{} {}", unescape(entry->first), measure.text(measure.of(entry->second))));
    return {join(tops, ", ")};
}

Table figures_table(const FigureShares& all) {
    Table table({{"FIGURE"}, {"TOTAL", Table::Align::right}, {"TOP USERS"}, {"TOP NODES"}});
    for (const Measure& measure : kMeasures)
        table.add(
            {{measure.title}, total_cell(all, measure), top_cell(all.users, measure), top_cell(all.nodes, measure)});
    return table;
}

Table stuck_jobs_table(const LogSummary& summary) {
    const Measure& jobs = kStuckJobsMeasure;
    Table table({{"STUCK ON"}, {"MOUNT"}, {"JOBS", Table::Align::right}, {"TOP USERS"}, {"TOP NODES"}});
    for (const auto* entry : top_entries(summary.stuck, jobs, kRowsInTable)) {
        const auto& [place, shares] = *entry;
        table.add({{place.first},
                   {logged_mount(place.second)},
                   total_cell(shares, jobs),
                   top_cell(shares.users, jobs),
                   top_cell(shares.nodes, jobs)});
    }
    return table;
}

Table drains_table(const LogSummary& summary) {
    Table table({{"DRAINED FOR"}, {"DRAINS", Table::Align::right}, {"TIME", Table::Align::right}, {"TOP NODES"}});
    for (const auto* entry : top_entries(summary.drains, kDrainsMeasure, kRowsInTable)) {
        const auto& [reason, shares] = *entry;
        table.add({{unescape(reason)},
                   total_cell(shares, kDrainsMeasure),
                   total_cell(shares, kOutOfServiceMeasure),
                   top_cell(shares.nodes, kDrainsMeasure)});
    }
    return table;
}

void print_log_summary_notes(const LogSummary& summary) {
    if (!summary.still_drained.empty()) {
        print(fmt::format("No resume is logged for {}, so the time counts until now: {}\n",
                          counted(summary.still_drained.size(), "node"), excerpt(join(summary.still_drained, ","))));
    }
    if (summary.untimed_drains > 0)
        print(
            fmt::format("The time leaves out {} whose start is unknown.\n", counted(summary.untimed_drains, "drain")));
    if (summary.dry_run_jobs > 0)
        print(fmt::format("The figures leave out the dry run of {}.\n", counted(summary.dry_run_jobs, "job")));
    if (summary.is_approximate)
        print("The log has more than cgreap can remember, so the figures may be off. Use fewer files or --since.\n");
    print(fmt::format("{} could not be read.\n", counted(summary.unreadable_lines, "line")));
}

Json top_json(const FigureShares::ByName& shares, const Measure& measure) {
    Json tops = Json::array();
    for (const auto* entry : top_entries(shares, measure, kNamesInJson))
        tops.push_back({{"name", unescape(entry->first)}, {"value", measure.of(entry->second)}});
    return tops;
}

void put_measure(Json& object, const FigureShares& shares, const Measure& measure) {
    object[measure.field] = {{"total", measure.of(shares.total)},
                             {"users", top_json(shares.users, measure)},
                             {"nodes", top_json(shares.nodes, measure)}};
}

Json stuck_jobs_json(const LogSummary& summary) {
    Json rows = Json::array();
    for (const auto* entry : top_entries(summary.stuck, kStuckJobsMeasure, summary.stuck.size())) {
        const auto& [place, shares] = *entry;
        rows.push_back({{"cause", place.first}, {"mount", json_of(logged_mount(place.second))}});
        put_measure(rows.back(), shares, kStuckJobsMeasure);
    }
    return rows;
}

Json drains_json(const LogSummary& summary) {
    Json rows = Json::array();
    for (const auto* entry : top_entries(summary.drains, kDrainsMeasure, summary.drains.size())) {
        const auto& [reason, shares] = *entry;
        rows.push_back({{"reason", unescape(reason)}});
        put_measure(rows.back(), shares, kDrainsMeasure);
        put_measure(rows.back(), shares, kOutOfServiceMeasure);
    }
    return rows;
}

Json log_time_json(std::optional<Time> time) { return time ? Json(time->time_since_epoch() / 1s) : Json(); }

}  // namespace

void print_log_summary_text(const LogSummary& summary, const Options& options) {
    if (summary.first_line && summary.last_line) {
        print(fmt::format("From {} to {}, on {}.\n", format_time(*summary.first_line), format_time(*summary.last_line),
                          counted(summary.all.nodes.size(), "node")));
    } else {
        print(
            fmt::format("cgreap has no line{}.\n", summary.since ? " since " + format_time(*summary.since) : " there"));
    }
    if (!summary.all.nodes.empty()) print(fmt::format("\n{}\n", figures_table(summary.all).render(options)));
    if (!summary.stuck.empty()) print(stuck_jobs_table(summary).render(options) + "\n");
    if (!summary.drains.empty()) print(drains_table(summary).render(options) + "\n");
    print_log_summary_notes(summary);
}

void print_log_summary_json(const LogSummary& summary, const std::vector<std::string>& files, const std::string& node) {
    Json document{{"files", files},
                  {"since", log_time_json(summary.since)},
                  {"first_line", log_time_json(summary.first_line)},
                  {"last_line", log_time_json(summary.last_line)}};
    for (const Measure& measure : kMeasures) put_measure(document, summary.all, measure);
    document["stuck_by_cause"] = stuck_jobs_json(summary);
    document["drains_by_reason"] = drains_json(summary);
    document["still_drained"] = summary.still_drained;
    document["untimed_drains"] = summary.untimed_drains;
    document["dry_run_jobs"] = summary.dry_run_jobs;
    document["unreadable_lines"] = summary.unreadable_lines;
    document["approximate"] = summary.is_approximate;
    print_json(node, std::move(document));
}

}  // namespace cgreap
