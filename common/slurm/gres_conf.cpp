// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/gres_conf.h"

#include <array>
#include <map>

#include "common/base/text.h"
#include "common/slurm/hostlist.h"

namespace cgreap {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kDetectedDevices{{
    {"nvml,nvidia,full", "/dev/nvidia[0-9]*"},
    {"rsmi,oneapi,full", "/dev/dri/renderD*"},
    {"nrt,full", "/dev/neuron[0-9]*"},
}};

}  // namespace

std::vector<std::string> gres_device_patterns(const std::vector<ConfLine>& lines, std::string_view node,
                                              std::string_view name) {
    std::vector<std::string> patterns;
    std::string detection;
    std::string own_detection;
    for (const auto& line : lines) {
        std::map<std::string, std::string> values;
        for (auto& assignment : parse_assignments(line.text)) values[lower(assignment.key)] = assignment.value;
        const bool names_nodes = values.contains("nodename");
        if (names_nodes && !position_in_hostlist(values["nodename"], node)) continue;
        if (values.contains("autodetect")) (names_nodes ? own_detection : detection) = values["autodetect"];
        if (!name.empty() && !same_ignoring_case(values["name"], name)) continue;
        for (const char* key : {"file", "files", "multiplefiles"}) {
            for (auto& file : expand_hostlist(values[key])) patterns.push_back(std::move(file));
        }
    }
    for (const auto& [methods, pattern] : kDetectedDevices) {
        if (list_has(methods, own_detection.empty() ? detection : own_detection)) patterns.emplace_back(pattern);
    }
    return patterns;
}

}  // namespace cgreap
