// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/settings/settings.h"

#include "tests/fuzz/fuzz.h"

void cgreap::fuzz(std::string_view input) {
    Settings settings;
    may_refuse([&] { apply_settings_file(settings, parse_conf_lines(input, "cgreap.conf")); });
    may_refuse([&] { apply_setting(settings, input, "-o"); });
    require(settings.timeout >= Duration::zero() && settings.timeout <= kLongestDuration);
    show_settings(settings);
}
