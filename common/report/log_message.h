// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string_view>

#include "common/report/figures.h"

namespace cgreap {

enum class MessageKind {
    detail,          // it has nothing to count
    job_finished,    // the last line of a run
    job_unfinished,  // the work so far, which a later line includes
    job_stuck,       // the same, for a stuck job
    stuck_task,
    dry_run,
    late_removal,
    drain,
    drain_end,  // cgreap has lifted the drain, or left it to the admin
    admins_drain,
};

// The names point into the message, and are still escaped.
struct LogMessage {
    MessageKind kind = MessageKind::detail;
    std::string_view job;
    std::string_view user;
    std::string_view node;
    std::string_view cause;
    std::string_view mount;
    std::string_view reason;
    Figures work;
};

// Reads what follows "cgreap: " in a line of any release. Nothing if it is damaged.
std::optional<LogMessage> parse_log_message(std::string_view text);

}  // namespace cgreap
