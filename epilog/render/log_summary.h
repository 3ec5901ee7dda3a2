// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <vector>

#include "common/report/log_summary.h"
#include "epilog/options.h"

namespace cgreap {

void print_log_summary_text(const LogSummary& summary, const Options& options);
void print_log_summary_json(const LogSummary& summary, const std::vector<std::string>& files, const std::string& node);

}  // namespace cgreap
