// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/services.h"
#include "common/slurm/controller.h"
#include "common/slurm/daemons.h"
#include "common/slurm/stepd_socket.h"
#include "tests/unit/testing.h"

namespace cgreap {

TEST_CASE("only Slurm's own names are job directories") {
    for (const char* name : {"job_7", "job_7.cgreap-old-2", "s8CM2BS1FZ3W00"}) CHECK(parse_job_dir_name(name));
    for (const char* name :
         {"system", "slurmd", "job_", "job_07", "job_7x", "job_7.bak", "job_-1", "job_4294967296", "sICM2BS1FZ3W00"}) {
        CHECK_FALSE(parse_job_dir_name(name));
    }
}

TEST_CASE("the highest job directory in a path counts") {
    const auto path = parse_job_path("/slurm/uid_5/job_7/step_0+1/job_8/step_2").value_or(JobPath{});
    CHECK(path.to_job == "/slurm/uid_5/job_7");
    CHECK(path.step == "0+1");
    CHECK_FALSE(parse_job_path("/system.slice/slurmd.service"));
    CHECK(is_in_root_of_other_node("/system.slice/b_slurmstepd.scope/job_7", "a"));
    CHECK_FALSE(is_in_root_of_other_node("/slurm_a/uid_5/job_7", "a"));
}

TEST_CASE("sockets and titles name their job") {
    const auto socket = parse_socket_name("rack_1.n_2_4711.4294967291.1").value_or(SocketName{});
    CHECK(socket.node == "rack_1.n_2");
    CHECK(socket.job == JobId{4711});
    CHECK_FALSE(parse_socket_name("cred_state.old"));
    CHECK(parse_stepd_title(Pid{1}, "slurmstepd: [7.extern stepmgr]").value_or(Stepd{}).step == "extern");
    CHECK_FALSE(parse_stepd_title(Pid{1}, "slurmstepd infinity"));
}

TEST_CASE("squeue's answer is believed only when it is whole") {
    const auto jobs = parse_squeue("JOBID|NODELIST|\n7|n[1-3]|\n8|n10|\n9||\n", "n1", false);
    CHECK(jobs.here == decltype(jobs.here){"7"});
    CHECK(jobs.elsewhere == decltype(jobs.here){"8"});
    CHECK(parse_squeue("JOBID|NODELIST|\n", "n1", false).here.empty());
    for (const char* text :
         {"", "7|n1|\n", "JOBID|NODELIST|\n7|n", "JOBID|NODELIST|\n7|n[1-|\n", "JOBID|NODELIST|\nx|n1|\n"}) {
        CHECK_THROWS_AS(parse_squeue(text, "n1", false), Error);
    }
    CHECK_THROWS_AS(parse_squeue("JOBID|NODELIST|SLUID|\n7|n1|N/A|\n", "n1", true), Error);
}

}  // namespace cgreap
