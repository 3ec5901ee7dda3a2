// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "epilog/render/json.h"
#include "epilog/render/output.h"

namespace cgreap {

// What a sweep did, gathered job by job. Its text names no host and no time, so that `clush -b` folds equal nodes.
class SweepReport {
public:
    SweepReport(const Options& options, bool dry_run) : options_(options), dry_run_(dry_run) {}

    void add(const Outcome& outcome);
    void add_leftovers(const LeftoverList& removed);
    void add_live() { ++live_; }
    void add_unknown(const std::string& job);
    void set_controller_error(std::string error) { controller_error_ = std::move(error); }
    void set_stranded(Bytes reclaimed) { stranded_ = reclaimed; }
    void set_stranded_error(std::string error) { stranded_error_ = std::move(error); }

    bool left_anything() const {
        return unknown_ + stuck_ + waiting_ + failed_ > kept_caches_ || !stranded_error_.empty();
    }
    void print(const std::string& node) const;

private:
    void add_row(const Outcome& outcome, std::string_view result, std::string note);
    void print_summary() const;

    const Options& options_;
    bool dry_run_;
    Table table_{{{"JOB"}, {"RESULT"}, {"DIRS", kRight}, {"KILLED", kRight}, {"RECLAIMED", kRight}, {"NOTE"}}};
    Json json_jobs_ = Json::array();

    std::uint64_t reaped_ = 0;
    std::uint64_t dirs_ = 0;
    std::uint64_t killed_ = 0;
    Bytes reclaimed_;
    LeftoverCounts leftovers_;
    std::set<std::string> would_go_;
    std::uint64_t live_ = 0;
    std::uint64_t unknown_ = 0;
    std::uint64_t stuck_ = 0;
    std::uint64_t waiting_ = 0;
    std::uint64_t kept_caches_ = 0;  // among those that are waiting
    std::uint64_t failed_ = 0;
    std::string controller_error_;
    std::optional<Bytes> stranded_;
    std::string stranded_error_;
};

}  // namespace cgreap
