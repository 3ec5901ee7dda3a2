// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/checks/stale_gres.h"
#include "tests/unit/testing.h"

namespace cgreap {
namespace {

std::string shown_node(std::string_view gres_used, std::string_view tres = "", std::string_view state = "MIXED") {
    return fmt::format("NodeName=n1 Arch=x86_64\n   GresUsed={}\n   State={} ThreadsPerCore=1\n   AllocTRES={}\n\n",
                       gres_used, state, tres);
}

std::string shown_job(int id, std::string_view state, std::string_view gres) {
    return fmt::format(
        "JobId={} JobName=a\n   JobState={} Reason=None\n   JOB_GRES=gpu:9\n     Nodes=n[1-2] CPU_IDs=0 Mem=1 "
        "GRES={}\n\n",
        id, state, gres);
}

// Each list is given in turn, and its last one from then on.
std::size_t stale_among(std::vector<std::string> nodes, std::vector<std::string> jobs) {
    const auto show = [&](std::string_view what) {
        auto& answers = what == "node" ? nodes : jobs;
        std::string answer = answers.front();
        if (answers.size() > 1) answers.erase(answers.begin());
        return answer;
    };
    return audit_gres(show, [] {}).stale.size();
}

}  // namespace

TEST_CASE("every form of a GRES list is counted") {
    CHECK(parse_gres_list("gpu:a:2(IDX:0,3),gpu:b:1(IDX:1),mps:0") == GresCounts{{"gpu", 3}});
    CHECK(parse_gres_list("gpu:(null):2(IDX:0-1),shard:(null):3(2/4,1/4)") == GresCounts{{"gpu", 2}, {"shard", 3}});
    CHECK(parse_gres_list("disk(CNT:4G),nic:fast(CNT:2)") == GresCounts{{"disk", 4ULL << 30U}, {"nic", 2}});
    CHECK(parse_gres_list("(null)").empty());
}

TEST_CASE("GRES is stale only if no job holds it in two samples") {
    const std::string none = "No jobs in the system\n";
    const std::string two_used = shown_node("gpu:2(IDX:0-1)");
    CHECK(stale_among({two_used}, {none}) == 1);
    CHECK(stale_among({shown_node("gpu:0(IDX:N/A)", "cpu=1,gres/gpu=4,gres/gpu:a=4")}, {none}) == 1);
    CHECK(stale_among({two_used}, {shown_job(1, "COMPLETED", "gpu:2(IDX:0-1)")}) == 1);
    for (const char* state : {"RUNNING", "SUSPENDED", "COMPLETING", "CONFIGURING", "A_NEW_STATE"}) {
        CHECK(stale_among({two_used}, {shown_job(1, state, "gpu:2(IDX:0-1)")}) == 0);
    }
    CHECK(stale_among({two_used, shown_node("gpu:0")}, {none}) == 0);
    CHECK(stale_among({shown_node("gpu:2", "", "IDLE+COMPLETING")}, {none}) == 0);
    CHECK(stale_among({two_used}, {none, none, shown_job(2, "COMPLETED", "gpu:2")}) == 0);
    CHECK_THROWS_AS(stale_among({two_used}, {""}), Error);
}

}  // namespace cgreap
