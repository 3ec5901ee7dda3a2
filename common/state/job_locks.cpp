// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/job_locks.h"

#include <fcntl.h>

#include "common/base/error.h"
#include "common/base/ids.h"
#include "common/base/text.h"
#include "common/sys/record_lock.h"

namespace cgreap {
namespace {

// Each job has the byte of its id. The last eight digits of a SLUID are enough to tell it from others.
off_t byte_of(std::string_view job) {
    if (const auto id = parse_number<JobId>(job)) return raw(*id);
    const auto digits = job.substr(job.size() - std::min<std::size_t>(job.size(), 8));
    return (off_t{1} << 32U) + parse_number<off_t>(digits, 36).value_or(0);
}

}  // namespace

const Fd& JobLocks::file() {
    if (file_) return *file_;
    try {
        file_ = state_.create().open_file("jobs.lock", O_RDWR | O_CREAT);
    } catch (const Error&) {
        file_ = Fd();
    }
    file_->keep_from_children();
    return *file_;
}

bool JobLocks::try_with_lock(const std::string& job, const std::function<void()>& work) {
    if (held_.contains(job) || !file()) {
        work();
        return true;
    }
    if (!set_record_lock(file(), F_WRLCK, byte_of(job))) return false;
    held_.insert(job);
    const auto release = [&] {
        held_.erase(job);
        set_record_lock(file(), F_UNLCK, byte_of(job));
    };
    try {
        work();
    } catch (...) {
        release();
        throw;
    }
    release();
    return true;
}

bool JobLocks::is_locked_by_another(const std::string& job) { return is_record_locked(file(), byte_of(job)); }

}  // namespace cgreap
