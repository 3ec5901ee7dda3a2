// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/gres.h"

#include <array>

#include "common/slurm/hostlist.h"

namespace cgreap {
namespace {

struct DetectedDevices {
    std::string_view methods;
    const char* pattern;
};

constexpr std::array kDetectedDevices{
    DetectedDevices{"nvml,nvidia,full", "/dev/nvidia[0-9]*"},
    DetectedDevices{"rsmi,oneapi,full", "/dev/dri/renderD*"},
    DetectedDevices{"nrt,full", "/dev/neuron[0-9]*"},
};

}  // namespace

std::vector<GresFiles> gres_files_of(const std::vector<ConfLine>& lines, std::string_view node) {
    std::vector<GresFiles> all;
    std::string detection;
    std::string own_detection;
    for (const auto& line : lines) {
        std::map<std::string, std::string> values;
        for (auto& assignment : parse_assignments(line.text)) values[lower(assignment.key)] = assignment.value;
        const bool names_nodes = values.contains("nodename");
        if (names_nodes && !position_in_hostlist(values["nodename"], node)) continue;
        if (values.contains("autodetect")) (names_nodes ? own_detection : detection) = values["autodetect"];
        const bool is_gpu = same_ignoring_case(values["name"], "gpu");
        for (const std::string key : {"file", "files", "multiplefiles"}) {
            if (values.contains(key)) all.push_back({expand_hostlist(values[key]), is_gpu, key == "multiplefiles"});
        }
    }
    for (const auto& [methods, pattern] : kDetectedDevices) {
        if (list_has(methods, own_detection.empty() ? detection : own_detection)) all.push_back({{pattern}, true});
    }
    return all;
}

GresDevices find_gres_devices(const SlurmConf& conf, std::string_view node) {
    GresDevices devices;
    Sources sources;
    for (const auto& files : gres_files_of(read_conf_lines(conf.sibling("gres.conf"), sources), node)) {
        DeviceSet numbers;
        for (const auto& [number, path] : devices_matching(files.patterns)) {
            devices.paths.emplace(number, path);
            numbers.insert(number);
            if (files.is_gpu && !files.is_one_unit) devices.gpus.insert({number});
        }
        if (files.is_gpu && files.is_one_unit && !numbers.empty()) devices.gpus.insert(numbers);
    }
    return devices;
}

std::optional<DeviceSet> gpus_of_job(const GresDevices& devices, const DeviceSet& allowed, std::size_t gpu_count) {
    DeviceSet files;
    std::size_t allowed_gpus = 0;
    for (const auto& gpu : devices.gpus) {
        if (!std::ranges::includes(allowed, gpu)) continue;
        ++allowed_gpus;
        files.insert(gpu.begin(), gpu.end());
    }
    if (allowed_gpus > gpu_count) return std::nullopt;
    return files;
}

}  // namespace cgreap
