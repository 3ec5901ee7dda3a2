// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/plugin_settings.h"
#include "plugin/slurm_context.h"

namespace cgreap {

// The plugin reads no configuration file, and cleans nothing. It has the companion do both.
// The arguments are those of the plugin's line. They are passed on, in case the companion cannot find plugstack.conf.
using Arguments = std::span<char*>;

// These return within seconds, whatever stalls. Where the companion gives no answer, the error is in the result.
PluginSettings settings_for_slurmd(Arguments arguments);
PluginSettings settings_for_step(Arguments arguments, const StepIdentity& step);

// The companion has five seconds to make the job's folders and to list what the user has. Only then can a task start.
void run_prolog(Arguments arguments, const StepIdentity& step);

// Returns when the companion lets Slurm go on.
void run_epilog(Arguments arguments);

}  // namespace cgreap
