// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/program.h"
#include "epilog/options.h"
#include "epilog/render/json.h"

namespace cgreap {
namespace {

void send_notice(Node& node, const Notice& notice) {
    const Settings& settings = node.settings();
    std::vector<std::string> environment{
        fmt::format("PATH={}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                    slurm_bin_dir_of(node.config())),
        "CGREAP_NODE=" + settings.node_name, "CGREAP_JOB=" + notice.outcome.job,
        "CGREAP_EVENTS=" + join(notice.events, ","), "CGREAP_SUMMARY=" + notice_summary(notice)};
    if (!node.config().slurm.path().empty()) environment.push_back("SLURM_CONF=" + node.config().slurm.path());
    const std::string document = json_text(with_header(settings.node_name, json_of(notice))) + "\n";
    const auto run = [&] {
        run_program(
            {{settings.outcome_program}, environment, settings.controller_timeout, "", make_memory_file(document)});
    };
    if (const auto error = failure_of(run))
        node.log().error("OutcomeProgram for job {}: {}", notice.outcome.job, *error);
}

int run_send_outcomes(const Options& options) {
    Node node(load_config(options.invocation));
    if (node.settings().outcome_program.empty()) throw Error("OutcomeProgram is not set");
    node.layout().move_self_to_top();
    send_waiting_notices(node.state(), [&](const Notice& notice) { send_notice(node, notice); });
    return kAllWell;
}

}  // namespace

const Command kSendOutcomesCommand{
    .name = "send-outcomes",
    .help = R"(Usage: cgreap send-outcomes

Runs OutcomeProgram once for each outcome that waits for it. cgreap starts this by itself.
)",
    .run = run_send_outcomes,
};

}  // namespace cgreap
