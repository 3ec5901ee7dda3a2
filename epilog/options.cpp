// SPDX-License-Identifier: GPL-2.0-or-later
#include "epilog/options.h"

#include <getopt.h>

#include <array>

#include "common/proc/cgroup_path.h"
#include "common/sys/name_service.h"

namespace cgreap {
namespace {

void add_jobs(Options& options, std::string_view list) {
    const auto names = split(list, ", \t\r\n");
    // An empty list, as from an unset shell variable, must not mean every job.
    if (names.empty()) throw UsageError("--jobs needs at least one job id");
    for (const auto name : names) {
        const auto id = parse_number<JobId>(name);
        if (!id && !is_sluid(name)) throw UsageError("--jobs takes job ids or SLUIDs, not \"{}\"", excerpt(name));
        options.jobs.push_back(id ? to_string(*id) : std::string(name));
    }
}

void add_kinds(std::set<FindingKind>& kinds, std::string_view list) {
    const auto words = split(list, ", \t\r\n");
    if (words.empty()) throw UsageError("--only and --ignore need at least one kind of finding");
    const auto of_check = std::span(names_of<FindingKind>()).first(raw(FindingKind::incomplete) + 1);
    for (const auto word : words) {
        const auto kind = from_name<FindingKind>(lower(word));
        if (!kind || *kind > FindingKind::incomplete)
            throw UsageError("unknown kind \"{}\"; the nearest is {}", excerpt(word), nearest(word, of_check));
        kinds.insert(*kind);
    }
}

void set_user(Options& options, const char* name) {
    // An empty name, as from an unset shell variable, must not mean every user.
    if (*name == '\0' || options.user) throw UsageError("--user takes one user's name");
    options.user = name;
}

struct Flag {
    const char* name = nullptr;
    char letter = 0;
    // A flag is a switch, or else it takes a value.
    bool Options::*is_set = nullptr;
    void (*take)(Options&, const char* value) = nullptr;
};

constexpr std::array kFlags{
    Flag{"help", 'h', &Options::help},
    Flag{"version", 'V', &Options::version},
    Flag{"json", 0, &Options::json},
    Flag{"config", 0, {}, [](Options& all, const char* file) { all.invocation.settings_file = file; }},
    Flag{"option", 'o', {}, [](Options& all, const char* setting) { all.invocation.overrides.emplace_back(setting); }},
    Flag{"parsable2", 'P', &Options::parsable},
    Flag{"noheader", 'n', &Options::no_header},
    Flag{"verbose", 'v', &Options::verbose},
    Flag{"dry-run", 0, &Options::dry_run},
    Flag{"stranded", 0, &Options::stranded},
    Flag{"follow", 0, &Options::follow},
    Flag{"fix", 0, &Options::fix},
    Flag{"uninstall", 0, &Options::uninstall},
    Flag{"only", 0, {}, [](Options& all, const char* kinds) { add_kinds(all.only_kinds, kinds); }},
    Flag{"ignore", 0, {}, [](Options& all, const char* kinds) { add_kinds(all.ignored_kinds, kinds); }},
    Flag{"since", 0, {}, [](Options& all, const char* time) { all.since = time; }},
    Flag{"older-than", 0, {}, [](Options& all, const char* time) { all.older_than = time; }},
    Flag{"user", 'u', {}, set_user},
    Flag{"jobs", 'j', {}, [](Options& all, const char* jobs) { add_jobs(all, jobs); }},
    Flag{"foreground-pipe", 0, {}, [](Options& all, const char* fd) { all.handover_pipe = parse_number<int>(fd); }},
};

// What getopt gives for a flag without a letter is above every letter.
constexpr int kFirstLongCode = 256;

int code_of_flag(const Flag& flag) {
    return flag.letter != 0 ? flag.letter : kFirstLongCode + static_cast<int>(&flag - kFlags.data());
}

}  // namespace

Options parse_options(int argc, char** argv) {
    Options options;
    options.invocation.node_name = environment_value("SLURMD_NODENAME");
    auto long_flags = transformed(kFlags, [](const Flag& flag) {
        return option{flag.name, flag.take != nullptr ? required_argument : no_argument, nullptr, code_of_flag(flag)};
    });
    long_flags.emplace_back();
    optind = 0;
    for (int code = 0; (code = getopt_long(argc, argv, ":hVo:Pnvj:u:", long_flags.data(), nullptr)) != -1;) {
        if (code == ':') throw UsageError("{} needs a value", excerpt(argv[optind - 1]));
        if (code == '?') {
            const bool is_short = optopt > 0 && optopt < kFirstLongCode;
            throw UsageError("unknown option {}", excerpt(is_short ? fmt::format("-{:c}", optopt) : argv[optind - 1]));
        }
        const Flag& flag = *std::ranges::find(kFlags, code, code_of_flag);
        if (flag.take != nullptr) flag.take(options, optarg);
        if (flag.is_set != nullptr) options.*flag.is_set = true;
        if (!list_has("help,version,json,config,option", flag.name)) options.particular_flags.emplace_back(flag.name);
    }
    options.operands.assign(argv + optind, argv + argc);
    return options;
}

std::optional<Uid> uid_of_option(const Options& options) {
    if (!options.user) return std::nullopt;
    if (const auto uid = parse_number<Uid>(*options.user)) return uid;
    const auto account = find_account(*options.user);
    if (!account) throw Error("the name service does not know the user \"{}\"", excerpt(*options.user));
    return account->uid;
}

}  // namespace cgreap
