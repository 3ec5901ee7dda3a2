// SPDX-License-Identifier: GPL-2.0-or-later
#include "epilog/options.h"

#include <getopt.h>

#include <array>

#include "common/base/format.h"
#include "common/base/text.h"
#include "common/slurm/cgroup_names.h"
#include "common/sys/host.h"

namespace cgreap {
namespace {

enum LongOnly : int {
    kJson = 256,
    kConfig,
    kDryRun,
    kStranded,
    kFollow,
    kFix,
    kUninstall,
    kOnly,
    kIgnore,
    kSince,
    kForegroundPipe
};

constexpr std::array<option, 19> kOptions{{
    {"help", no_argument, nullptr, 'h'},
    {"version", no_argument, nullptr, 'V'},
    {"json", no_argument, nullptr, kJson},
    {"config", required_argument, nullptr, kConfig},
    {"option", required_argument, nullptr, 'o'},
    {"parsable2", no_argument, nullptr, 'P'},
    {"noheader", no_argument, nullptr, 'n'},
    {"verbose", no_argument, nullptr, 'v'},
    {"dry-run", no_argument, nullptr, kDryRun},
    {"stranded", no_argument, nullptr, kStranded},
    {"follow", no_argument, nullptr, kFollow},
    {"fix", no_argument, nullptr, kFix},
    {"uninstall", no_argument, nullptr, kUninstall},
    {"only", required_argument, nullptr, kOnly},
    {"ignore", required_argument, nullptr, kIgnore},
    {"since", required_argument, nullptr, kSince},
    {"jobs", required_argument, nullptr, 'j'},
    {"foreground-pipe", required_argument, nullptr, kForegroundPipe},
    {},
}};

void add_jobs(Options& options, std::string_view list) {
    const auto names = split(list, ", \t\r\n");
    // An empty list, as from an unset shell variable, must not mean every job.
    if (names.empty()) throw UsageError("--jobs needs at least one job id");
    for (const auto name : names) {
        const auto id = parse_number<JobId>(name);
        if (!id && !is_sluid(name))
            throw UsageError(fmt::format("--jobs takes job ids or SLUIDs, not \"{}\"", excerpt(name)));
        options.jobs.push_back(id ? to_string(*id) : std::string(name));
    }
}

void add_kinds(std::set<FindingKind>& kinds, std::string_view list) {
    const auto words = split(list, ", \t\r\n");
    if (words.empty()) throw UsageError("--only and --ignore need at least one kind of finding");
    const auto all_kinds = names(FindingKind{});
    const std::vector<std::string_view> of_check(all_kinds.begin(),
                                                 all_kinds.begin() + raw(FindingKind::incomplete) + 1);
    for (const auto word : words) {
        const auto kind = from_name<FindingKind>(lower(word));
        if (!kind || *kind > FindingKind::incomplete)
            throw UsageError(
                fmt::format("unknown kind \"{}\"; the nearest is {}", excerpt(word), nearest(word, of_check)));
        kinds.insert(*kind);
    }
}

void take_option(Options& options, int code) {
    switch (code) {
        case 'h': options.help = true; return;
        case 'V': options.version = true; return;
        case kJson: options.json = true; return;
        case kConfig: options.invocation.settings_file = optarg; return;
        case 'o': options.invocation.overrides.emplace_back(optarg); return;
        case 'P': options.parsable = true; break;
        case 'n': options.no_header = true; break;
        case 'v': options.verbose = true; break;
        case kDryRun: options.dry_run = true; break;
        case kStranded: options.stranded = true; break;
        case kFollow: options.follow = true; break;
        case kFix: options.fix = true; break;
        case kUninstall: options.uninstall = true; break;
        case kOnly: add_kinds(options.only_kinds, optarg); break;
        case kIgnore: add_kinds(options.ignored_kinds, optarg); break;
        case kSince: options.since = optarg; break;
        case 'j': add_jobs(options, optarg); break;
        default: options.foreground_pipe = parse_number<int>(optarg).value_or(-1); break;
    }
    options.particular_flags.emplace_back(std::ranges::find(kOptions, code, &option::val)->name);
}

}  // namespace

Options parse_options(int argc, char** argv) {
    Options options;
    options.invocation.node_name = environment_value("SLURMD_NODENAME");
    optind = 0;
    for (int code = 0; (code = getopt_long(argc, argv, ":hVo:Pnvj:", kOptions.data(), nullptr)) != -1;) {
        if (code == ':') throw UsageError(fmt::format("{} needs a value", excerpt(argv[optind - 1])));
        if (code == '?') {
            const bool is_short = optopt > 0 && optopt < kJson;
            throw UsageError(
                fmt::format("unknown option {}", excerpt(is_short ? fmt::format("-{:c}", optopt) : argv[optind - 1])));
        }
        take_option(options, code);
    }
    options.operands.assign(argv + optind, argv + argc);
    return options;
}

}  // namespace cgreap
