// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include <array>
#include <csignal>

#include "epilog/render/json.h"
#include "epilog/render/output.h"

namespace cgreap {
namespace {

constexpr std::array kCommands{&kStatusCommand, &kSweepCommand, &kCleanCommand,  &kReleaseCommand, &kWhyCommand,
                               &kCheckCommand,  &kGresCommand,  &kReportCommand, &kDoctorCommand};
constexpr std::array kInternalCommands{&kSendOutcomesCommand, &kPluginSettingsCommand};
constexpr std::array kHooks{&kPrologCommand, &kEpilogCommand, &kHealthCommand, &kUnkillableCommand};

constexpr std::string_view kCommonHelp = R"(
Options of every command:
      --json              print JSON
  -o, --option KEY=VALUE  override a setting of cgreap.conf(5)
      --config FILE       read FILE in place of /etc/slurm/cgreap.conf
  -h, --help              show the help, or a command's
  -V, --version           show the version
)";

constexpr std::string_view kExamples = R"(
Examples:
  cgreap status                     see what is on this node
  cgreap sweep --dry-run            see what a sweep would do
  clush -b -w @compute cgreap sweep clean a whole cluster
)";

void print_overview() {
    print("Usage: cgreap COMMAND [OPTION...]\n\nGives a Slurm compute node back clean after every job.\n\nCommands:\n");
    for (const Command* command : kCommands) print("  {:<9} {}\n", command->name, command->summary);
    print("{}{}", kCommonHelp, kExamples);
}

void print_version() { print("cgreap {} (cgroup v1 and v2)\n", CGREAP_VERSION); }

template <std::size_t Count>
const Command* find_command(const std::array<const Command*, Count>& commands, std::string_view name) {
    const auto found = std::ranges::find(commands, name, &Command::name);
    return found == commands.end() ? nullptr : *found;
}

const Command* command_named_in(const Options& options) {
    if (options.operands.empty()) return nullptr;
    const std::string& name = options.operands.front();
    const Command* const internal = find_command(kInternalCommands, name);
    return internal != nullptr ? internal : find_command(kCommands, name);
}

[[noreturn]] void refuse_command(std::string_view name) {
    const auto valid = transformed(kCommands, &Command::name);
    throw UsageError("unknown command \"{}\"; the nearest is {}", excerpt(name), nearest(name, valid));
}

int run(const Command* command, Options options) {
    if (options.version) {
        print_version();
        return kAllWell;
    }
    if (command == nullptr) {
        if (!options.operands.empty() && options.operands.front() != "help") refuse_command(options.operands.front());
        if (!options.help && options.operands.empty()) throw UsageError("no command given");
        print_overview();
        return kAllWell;
    }
    if (options.help) {
        print("{}{}", command->help, kCommonHelp);
        return kAllWell;
    }
    if (!options.operands.empty() && options.operands.front() == command->name)
        options.operands.erase(options.operands.begin());
    for (const auto& flag : options.particular_flags) {
        if (!list_has(command->flags, flag)) throw UsageError("{} does not take --{}", command->name, flag);
    }
    if (options.operands.size() > command->most_operands)
        throw UsageError("{} does not take \"{}\"", command->name, excerpt(options.operands.back()));
    if (command->needs_root && ::geteuid() != 0) throw Error("{} must be run as root", command->name);
    return command->run(options);
}

// With --json it goes to standard output too, so that a program always gets a document.
void print_failure(std::string_view message, const Options& options) {
    if (options.json) print_json(node_name_for_report(options.invocation), {{"error", message}});
    warn(message);
}

// Without parsing, so that a wrong flag still gets the command's own exit status.
const Command* guess_command(std::span<char*> arguments) {
    for (const char* argument : arguments.subspan(1)) {
        if (const Command* command = find_command(kCommands, argument)) return command;
    }
    return nullptr;
}

}  // namespace
}  // namespace cgreap

int main(int argc, char** argv) {
    using namespace cgreap;
    open_missing_standard_streams();
    // A caller may have had this signal ignored, and no child's exit status could then be read.
    (void)std::signal(SIGCHLD, SIG_DFL);
    const Command* const hook = find_command(kHooks, base_name(argv[0]));
    const Command* command = hook != nullptr ? hook : guess_command({argv, static_cast<std::size_t>(argc)});
    Options options;
    try {
        options = parse_options(argc, argv);
        if (hook == nullptr) command = command_named_in(options);
        const int status = run(command, options);
        finish_output();
        return status;
    } catch (const UsageError& error) {
        print_failure(fmt::format("{}; see cgreap --help", error.what()), options);
    } catch (const std::exception& error) {
        print_failure(error.what(), options);
    }
    return command != nullptr ? command->failure_status : kCouldNotRun;
}
