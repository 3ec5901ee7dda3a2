// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/slurm/controller.h"
#include "tests/unit/simulated_slurm.h"
#include "tests/unit/testing.h"

namespace cgreap {

// squeue, sinfo and scontrol, as scripts that answer from files. The folder is their SlurmBinDir.
class SimulatedController {
public:
    SimulatedController() {
        add_command("squeue", "echo 'JOBID|STATE|START_TIME|END_TIME|NODELIST|'; show \"${4#--user=}.jobs\"");
        add_command("sinfo", "case $5 in *Comment*) show comment ;; *) show state ;; esac");
        add_command("scontrol", R"(
            case $3 in
                State=DRAIN) echo "drained|${4#Reason=}" >state ;;
                State=UNDRAIN) echo 'idle|none' >state ;;
                Comment=*) echo "${3#Comment=}" >comment ;;
            esac)");
        put("comment", "");
        resume();
    }

    const std::string& bin_dir() const { return folder_.path(); }

    NodeState node_state() const { return parse_node_state(read_file(bin_dir() + "/state").value_or("")); }
    void drain(std::string_view reason) const { put("state", fmt::format("drained|{}\n", reason)); }
    void resume() const { put("state", "idle|none\n"); }
    void set_away(bool is_away) const { put("away", is_away ? "yes" : ""); }

    void list_jobs_of(Uid uid, std::span<const SimulatedJob> jobs) {
        std::string lines;
        for (const auto& job : jobs) {
            if (job.uid != uid || job.phase == SimulatedJob::Phase::not_here) continue;
            const char* const state = job.phase == SimulatedJob::Phase::allocated ? "RUNNING" : "COMPLETING";
            lines += fmt::format("{}|{}|N/A|N/A|node1|\n", job.id, state);
        }
        if (std::exchange(listed_[uid], lines) != lines) put(fmt::format("{}.jobs", uid), lines);
    }

private:
    // ext4 writes a file to disk at once if it was truncated, so a new one is made.
    void put(const std::string& name, std::string_view text) const {
        std::filesystem::remove(fmt::format("{}/{}", bin_dir(), name));
        folder_.write(name, text);
    }

    // Only the shell's own commands are used, which keeps a request to one process.
    void add_command(std::string_view name, std::string_view body) const {
        constexpr std::string_view kStart = R"(#!/bin/sh
            cd "${0%/*}" && [ ! -s away ] || exit 1
            show() { [ ! -e "$1" ] || while read -r line; do echo "$line"; done <"$1"; }
        )";
        const std::string file = folder_.write(name, fmt::format("{}{}\n", kStart, body));
        std::filesystem::permissions(file, std::filesystem::perms::owner_all);
    }

    ScratchFolder folder_;
    std::map<Uid, std::optional<std::string>> listed_;
};

}  // namespace cgreap
