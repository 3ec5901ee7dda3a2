// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace cgreap {

struct StaleGres {
    std::string node;
    std::string gres;
    std::uint64_t used = 0;  // as the controller counts
    std::uint64_t held = 0;  // by jobs
};

struct GresAudit {
    std::size_t nodes = 0;
    std::vector<StaleGres> stale;
};

// `show` returns what scontrol shows for "node" or "job". It is called twice, and five times if anything looks stale.
GresAudit audit_gres(const std::function<std::string(const char* what)>& show, const std::function<void()>& pause);

}  // namespace cgreap
