// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

// spank.h declares the callbacks outside its own extern "C", and defines the plugin's identity as const objects,
// which C++ would keep to itself. Slurm finds all of them by their C names.
extern "C" {
#include <slurm/spank.h>

extern const char plugin_name[];
extern const char plugin_type[];
extern const unsigned int plugin_version;
extern const unsigned int spank_plugin_version;
}
