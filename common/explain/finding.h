// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "common/base/ids.h"
#include "common/base/names.h"

namespace cgreap {

// In rising order of urgency. `unknown` is for what could not be looked at.
enum class Severity { ok, note, warning, unknown, critical };
constexpr auto names(Severity /*unused*/) { return std::array{"ok", "note", "warning", "unknown", "critical"}; }

// Something wrong with the node or the installation. Its texts are escaped already.
struct Finding {
    std::string kind;  // a fixed word, for programs
    Severity severity = Severity::warning;
    std::string job;
    std::optional<Pid> pid;
    std::string text;
    std::string advice;

    static void each_field(auto& finding, auto visit) {
        visit("kind", finding.kind);
        visit("severity", finding.severity);
        visit("job", finding.job);
        visit("pid", finding.pid);
        visit("text", finding.text);
        visit("advice", finding.advice);
    }
};

inline Severity worst_of(std::span<const Finding> findings) {
    Severity worst = Severity::ok;
    for (const auto& finding : findings) worst = std::max(worst, finding.severity);
    return worst;
}

}  // namespace cgreap
