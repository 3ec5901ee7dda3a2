// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/outcome/log_lines.h"
#include "tests/fuzz/fuzz.h"

void cgreap::fuzz(std::string_view input) {
    decode_record(input);
    decode_mark(input);
    for (const auto& outcome : decode_outcomes(input)) {
        result_line(outcome);
        const auto again = decode_outcomes(encode(outcome));
        require(again.size() == 1 && again.front().user == outcome.user && again.front().left == outcome.left);
    }
}
