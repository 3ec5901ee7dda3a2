// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/settings/settings.h"

#include <array>
#include <cstdlib>
#include <numeric>
#include <variant>

#include "common/sys/error.h"
#include "common/sys/lists.h"
#include "common/sys/time_text.h"

namespace cgreap {
namespace {

// GCC 10 has no from_chars for a double.
std::optional<double> parse_decimal(const std::string& digits) {
    char* end = nullptr;
    const double number = std::strtod(digits.c_str(), &end);
    return !digits.empty() && *end == '\0' ? std::optional(number) : std::nullopt;
}

std::optional<Bytes> size_of_unit(std::string_view unit) {
    if (unit.empty()) return mib(1);
    if (list_has("K,KB,KiB", unit)) return kib(1);
    if (list_has("M,MB,MiB", unit)) return mib(1);
    if (list_has("G,GB,GiB", unit)) return mib(1024);
    if (list_has("T,TB,TiB", unit)) return mib(1U << 20U);
    return std::nullopt;
}

enum class TextForm { any, absolute_path, folders, job_folders, name };

struct Key {
    std::string_view name;
    std::variant<Duration Settings::*, bool Settings::*, std::uint32_t Settings::*, std::string Settings::*,
                 std::optional<Duration> Settings::*, ReclaimPolicy Settings::*, StrayPolicy Settings::*,
                 std::set<DrainKind> Settings::*, SizeOrShare Settings::*>
        field;
    TextForm form = TextForm::any;
};

constexpr std::array kKeys{
    Key{"Timeout", &Settings::timeout},
    Key{"ReclaimWait", &Settings::reclaim_wait},
    Key{"Kill", &Settings::kill},
    Key{"Reclaim", &Settings::reclaim},
    Key{"Hold", &Settings::hold},
    Key{"KeepWarm", &Settings::keep_warm},
    Key{"ShareGrace", &Settings::share_grace},
    Key{"CleanDirs", &Settings::clean_dirs, TextForm::folders},
    Key{"JobDirs", &Settings::job_dirs, TextForm::job_folders},
    Key{"CleanIPC", &Settings::clean_ipc},
    Key{"KillStrays", &Settings::kill_strays},
    Key{"SpareUsers", &Settings::spare_users},
    Key{"DryRun", &Settings::dry_run},
    Key{"Drain", &Settings::drain},
    Key{"Resume", &Settings::resume},
    Key{"JobOutput", &Settings::job_output},
    Key{"OutcomeProgram", &Settings::outcome_program, TextForm::absolute_path},
    Key{"MetricsFile", &Settings::metrics_file, TextForm::absolute_path},
    Key{"Syslog", &Settings::syslog},
    Key{"Debug", &Settings::debug},
    Key{"StateDir", &Settings::state_dir, TextForm::absolute_path},
    Key{"ControllerTimeout", &Settings::controller_timeout},
    Key{"CgroupIdWarning", &Settings::cgroup_id_warning},
    Key{"MemoryWarning", &Settings::memory_warning},
    Key{"DeviceDaemons", &Settings::device_daemons},
    Key{"CgroupRoot", &Settings::cgroup_root, TextForm::absolute_path},
    Key{"SpoolDir", &Settings::spool_dir, TextForm::absolute_path},
    Key{"NodeName", &Settings::node_name, TextForm::name},
    Key{"LogFile", &Settings::log_file, TextForm::absolute_path},
    Key{"SlurmBinDir", &Settings::slurm_bin_dir, TextForm::absolute_path},
    Key{"SlurmConf", &Settings::slurm_conf, TextForm::absolute_path},
};

bool means_yes(std::string_view value) { return list_has("yes,y,true,on,1", value); }
bool means_no(std::string_view value) { return list_has("no,n,false,off,0", value); }

// Each stores the value and returns nothing, or says what it takes.

std::string_view read_value(Duration& field, std::string_view value, TextForm /*form*/) {
    const auto duration = parse_duration(value);
    if (!duration) return "a duration such as 500ms, 10s, 5m or 1h, up to 168h";
    field = *duration;
    return {};
}

std::string_view read_value(bool& field, std::string_view value, TextForm /*form*/) {
    field = means_yes(value);
    return field || means_no(value) ? "" : "yes or no";
}

std::string_view read_value(std::optional<Duration>& field, std::string_view value, TextForm /*form*/) {
    field = parse_duration(value);
    return field || list_has("unlimited,infinite", value) ? "" : "a duration such as 10m, up to 168h, or unlimited";
}

std::string_view read_value(ReclaimPolicy& field, std::string_view value, TextForm /*form*/) {
    const auto policy = from_name<ReclaimPolicy>(means_yes(value) ? "yes" : means_no(value) ? "no" : lower(value));
    field = policy.value_or(field);
    return policy ? "" : "yes, no, idle or always";
}

std::string_view read_value(StrayPolicy& field, std::string_view value, TextForm /*form*/) {
    const auto policy = from_name<StrayPolicy>(means_no(value) ? "no" : lower(value));
    field = policy.value_or(field);
    return policy ? "" : "no, job or user";
}

std::string_view read_value(std::set<DrainKind>& field, std::string_view value, TextForm /*form*/) {
    constexpr std::string_view kWanted = "yes, no, or a list of stuck, escape, device_holder and memory";
    std::set<DrainKind> kinds;
    for (const auto word : split(means_no(value) ? "" : value, ", ")) {
        const auto kind = means_yes(word) ? DrainKind::stuck : from_name<DrainKind>(lower(word));
        if (!kind) return kWanted;
        kinds.insert(*kind);
    }
    if (kinds.empty() && !means_no(value)) return kWanted;
    field = std::move(kinds);
    return {};
}

std::string_view read_value(SizeOrShare& field, std::string_view value, TextForm /*form*/) {
    const auto amount = parse_size_or_share(value);
    field = amount.value_or(field);
    return amount ? "" : "a size such as 512M or 4G, or a share from 0% to 100%";
}

bool names_folder_of_job(std::string_view pattern) {
    return std::ranges::count(pattern, '%') == 1 && contains(base_name(pattern), "%j");
}

std::string_view read_folders(std::string& field, std::string_view value, TextForm form) {
    std::vector<std::string> folders;
    for (auto folder : split(same_ignoring_case(value, "none") ? "" : value, ",")) {
        folder = trim(folder);
        if (!folder.starts_with('/')) return "absolute paths, separated by commas";
        while (folder.ends_with('/')) folder.remove_suffix(1);
        if (folder.empty()) return "folders other than /";
        if (form == TextForm::job_folders && !names_folder_of_job(folder))
            return "folders such as /local/job.%j, with %j once in the last part and no other %";
        folders.emplace_back(folder);
    }
    field = join(folders, ",");
    return {};
}

std::string_view read_value(std::uint32_t& field, std::string_view value, TextForm /*form*/) {
    const auto number = parse_number<std::uint32_t>(value);
    field = number.value_or(field);
    return number ? "" : "a whole number";
}

std::string_view read_value(std::string& field, std::string_view value, TextForm form) {
    if (form == TextForm::folders || form == TextForm::job_folders) return read_folders(field, value, form);
    if (form == TextForm::absolute_path) {
        if (!value.empty() && !value.starts_with('/')) return "an absolute path";
        while (value.size() > 1 && value.ends_with('/')) value.remove_suffix(1);
    }
    if (form == TextForm::name && (value != escape(value, "/ ,[]") || value.starts_with('.'))) return "one node's name";
    field = value;
    return {};
}

std::string show_value(Duration value) { return format_duration(value); }
std::string show_value(std::optional<Duration> value) { return value ? format_duration(*value) : "unlimited"; }
std::string show_value(ReclaimPolicy value) { return to_string(value); }
std::string show_value(StrayPolicy value) { return to_string(value); }
std::string show_value(bool value) { return value ? "yes" : "no"; }
std::string show_value(std::uint32_t value) { return std::to_string(value); }
std::string show_value(const std::string& value) { return value; }
std::string show_value(const SizeOrShare& value) { return value.text; }

std::string show_value(const std::set<DrainKind>& kinds) {
    if (kinds.empty()) return "no";
    if (kinds == std::set{DrainKind::stuck}) return "yes";
    return to_text(kinds);
}

const Key& find_key(std::string_view name, const std::string& place) {
    for (const auto& key : kKeys) {
        if (same_ignoring_case(key.name, name)) return key;
    }
    const auto valid = transformed(kKeys, &Key::name);
    throw Error("{}: unknown key \"{}\"; the nearest is {}", place, excerpt(name), nearest(name, valid));
}

std::string show_key(const Settings& settings, const Key& key) {
    return std::visit([&](auto field) { return show_value(settings.*field); }, key.field);
}

// With the items that the same file has given for the key before, unless the value clears the list.
std::string with_earlier_items(const Settings& settings, const Key& key, const std::string& value,
                               const std::string& place) {
    const auto clears = [](std::string_view list) { return list.empty() || same_ignoring_case(list, "none"); };
    const bool is_list = list_has("CleanDirs,JobDirs,SpareUsers,DeviceDaemons,Drain", key.name);
    const auto source = settings.sources.find(key.name);
    if (!is_list || source == settings.sources.end() || clears(value)) return value;
    if (key.name == "Drain" && (means_no(value) || settings.drain.empty())) return value;
    const auto file_of = [](const std::string& file_and_line) {
        return file_and_line.substr(0, file_and_line.rfind(':'));
    };
    std::string items = show_key(settings, key);
    if (file_of(source->second) != file_of(place) || clears(items)) return value;
    for (const auto item : split(value, ",")) {
        if (std::ranges::count(split(items, ","), trim(item)) == 0) items += fmt::format(",{}", trim(item));
    }
    return items;
}

void assign(Settings& settings, const Assignment& assignment, const std::string& place) {
    const Key& key = find_key(assignment.key, place);
    if (!assignment.has_value) throw Error("{}: {} has no value; write {}=VALUE", place, key.name, key.name);
    if (key.name == "StateDir" && assignment.value.empty()) throw Error("{}: StateDir cannot be empty", place);
    const std::string value = with_earlier_items(settings, key, assignment.value, place);
    const auto wanted = std::visit([&](auto field) { return read_value(settings.*field, value, key.form); }, key.field);
    if (!wanted.empty()) throw Error("{}: {} takes {}, not \"{}\"", place, key.name, wanted, excerpt(assignment.value));
    settings.sources[std::string(key.name)] = place;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 1; i <= b.size(); ++i) {
            const std::size_t replaced = diagonal + (letter == b[i - 1] ? 0 : 1);
            diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
        }
    }
    return row.back();
}

}  // namespace

std::optional<SizeOrShare> parse_size_or_share(std::string_view text) {
    constexpr double kMostBytes = 0x1p60;
    const auto digits = text.substr(0, text.find_first_not_of("0123456789."));
    const auto unit = text.substr(digits.size());
    const auto number = parse_decimal(std::string(digits));
    if (!number) return std::nullopt;
    if (unit == "%" && *number <= 100) return SizeOrShare{std::string(text), {}, *number / 100};

    const auto unit_size = size_of_unit(unit);
    if (!unit_size) return std::nullopt;
    const double bytes = *number * static_cast<double>(unit_size->count);
    if (bytes > kMostBytes) return std::nullopt;
    return SizeOrShare{std::string(text), Bytes{static_cast<std::uint64_t>(bytes)}};
}

void apply_setting(Settings& settings, std::string_view key_and_value, const std::string& place) {
    const auto [key, value] = split_once(key_and_value, '=');
    assign(settings, {std::string(trim(key)), std::string(trim(value)), contains(key_and_value, "=")}, place);
}

void apply_settings_file(Settings& settings, const std::vector<ConfLine>& lines) {
    for (const auto& line : lines) {
        std::vector<Assignment> assignments;
        for (auto& next : parse_assignments(line.text)) {
            if (!assignments.empty() && !next.has_value && continues_list(assignments.back().value, next.key)) {
                assignments.back().value += next.key;
            } else {
                assignments.push_back(std::move(next));
            }
        }
        for (const auto& assignment : assignments) {
            if (!assignment.has_value && &assignment != &assignments.front()) {
                throw Error("{}: stray \"{}\"; put a value that has blanks in double quotes", place_of(line),
                            excerpt(assignment.key));
            }
            assign(settings, assignment, place_of(line));
        }
    }
}

std::vector<ShownSetting> show_settings(const Settings& settings) {
    std::vector<ShownSetting> shown;
    for (const auto& key : kKeys) {
        const auto source = settings.sources.find(key.name);
        shown.push_back({std::string(key.name), show_key(settings, key),
                         source == settings.sources.end() ? "default" : source->second,
                         show_key(settings, key) == show_key(Settings{}, key)});
    }
    return shown;
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates) {
    return std::ranges::min(candidates, {},
                            [&](auto candidate) { return edit_distance(lower(word.substr(0, 64)), lower(candidate)); });
}

}  // namespace cgreap
