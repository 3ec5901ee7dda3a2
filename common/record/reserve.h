// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

// Except on Slurm 20.11, slurmstepd is charged to its job. A job that has filled its memory with files on tmpfs is
// still full when its processes are dead. If slurmstepd then cannot start a thread, it dies and the job never ends.
// Beside the plugin that happens to about one such job in six, and beside an empty plugin to none. So the plugin keeps
// as much of the job's memory as a thread needs, and gives it back when the script has exited.
namespace cgreap {

// A process has one reserve. Where there is no memory for it, the process goes on without.
void keep_memory_reserve();

// Does nothing if there is no reserve.
void release_memory_reserve();

}  // namespace cgreap
