// SPDX-License-Identifier: GPL-2.0-or-later
#include "plugin/companion.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/state/store.h"
#include "common/sys/program.h"

namespace cgreap {
namespace {

constexpr Duration kTimeForSettings = 5s;
constexpr Duration kTimeForProlog = 7s;

// plugstack.conf makes two words of "Key=a, b".
std::vector<std::string> companion_command(std::string_view name, Arguments arguments) {
    std::vector<std::string> command{fmt::format("{}/{}", dir_name(CGREAP_EPILOG), name)};
    for (const auto& argument : with_lists_joined({arguments.begin(), arguments.end()}))
        command.push_back("--option=" + argument);
    return command;
}

std::vector<std::string> environment_for(const std::string& node) {
    return {"SLURM_CONF=" + environment_value("SLURM_CONF"), "SLURMD_NODENAME=" + node};
}

Program request_for_settings(Arguments arguments, const std::string& node) {
    Program request{companion_command("cgreap", arguments), environment_for(node), kTimeForSettings};
    request.command.emplace_back("plugin-settings");
    return request;
}

PluginSettings ask_companion(Program request) {
    const auto settings = parse_text<PluginSettings>(output_of(std::move(request)));
    if (!settings) throw Error("the companion has given no settings");
    return *settings;
}

// A child looks, since the files may be on a stalled mount.
bool are_unchanged(const Sources& sources) {
    const Pid child = fork_child([&] { ::_exit(sources.are_unchanged() ? 0 : 1); });
    const auto status = wait_for_exit(child, Deadline(kTimeForSettings));
    if (status) return *status == 0;
    abandon(child);
    throw Error("the settings or Slurm's files cannot be read, because a mount is stalled");
}

// A requeued run has to clear its job's mark, so even without the companion the plugin must know StateDir.
PluginSettings settings_without_companion(Arguments arguments, const std::string& node) {
    PluginSettings settings{.node = node};
    for (const char* argument : arguments) {
        const auto [key, value] = split_once(argument, '=');
        if (same_ignoring_case(key, "StateDir") && value.starts_with('/')) settings.state_dir = value;
    }
    return settings;
}

}  // namespace

PluginSettings settings_for_slurmd(Arguments arguments) {
    PluginSettings settings = settings_without_companion(arguments, "");
    const auto error = failure_of([&] { settings = ask_companion(request_for_settings(arguments, "")); });
    if (error) settings.error = *error;
    return settings;
}

PluginSettings settings_for_step(Arguments arguments, const StepIdentity& step) {
    const Store spool = Store::in_spool(step.spool_dir, step.node);
    Program request = request_for_settings(arguments, step.node);
    std::vector<std::string> words = request.command;
    append(words, request.environment);

    PluginSettings settings = settings_without_companion(arguments, step.node);
    failure_of([&] { settings = spool.load(kPluginSettingsFile).value_or(settings); });
    const auto refresh = [&] {
        if (settings.request == words && are_unchanged(settings.sources)) return;
        settings = ask_companion(std::move(request));
        settings.request = words;
        // An error may pass, so it is looked at again for each step.
        if (settings.error.empty()) failure_of([&] { spool.save(kPluginSettingsFile, settings); });
    };
    if (const auto error = failure_of(refresh)) settings.error = *error;
    return settings;
}

void run_prolog(Arguments arguments, const StepIdentity& step) {
    Program prolog{companion_command("cgreap-prolog", arguments), environment_for(step.node), kTimeForProlog};
    append(prolog.environment, {"SLURM_JOB_ID=" + to_string(step.job), "SLURM_JOB_UID=" + to_string(step.uid),
                                "SLURM_JOB_GID=" + to_string(step.gid)});
    run_program(prolog);
}

void run_epilog(Arguments arguments) {
    std::vector<std::string> environment;
    for (char** variable = environ; *variable != nullptr; ++variable) {
        // SPANK_* are the user's to choose.
        if (std::string_view(*variable).starts_with("SLURM")) environment.emplace_back(*variable);
    }
    const int code = hand_over([&](Handover& handover) {
        std::vector<std::string> command = companion_command(base_name(CGREAP_EPILOG), arguments);
        command.push_back(fmt::format("--foreground-pipe={}", handover.pipe().get()));
        ::fcntl(handover.pipe().get(), F_SETFD, 0);
        handover.fail(execute(command, environment));
    });
    if (code != 0) throw SystemError(code, "run", CGREAP_EPILOG);
}

}  // namespace cgreap
