// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/log_lines.h"
#include "common/state/plugin_settings.h"
#include "tests/fuzz/fuzz.h"

void cgreap::fuzz(std::string_view input) {
    Record::from_lines(input);
    first_of_kind<EndedMark>(input, "ended");
    parse_text<PluginSettings>(std::string(input));
    for (const auto& outcome : decode_outcomes(input)) {
        result_line(outcome);
        const auto again = decode_outcomes(encode(outcome));
        require(again.size() == 1 && again.front().user == outcome.user && again.front().left == outcome.left);
    }
}
