// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/event_waiter.h"

#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "common/proc/process.h"

namespace cgreap {
namespace {

// Stays well below the usual limit of 1024 descriptors.
constexpr std::size_t kMostPidfds = 512;

// For processes that have no pidfd.
constexpr Duration kProcessPollInterval = 2s;

bool is_gone(Pid pid) { return ::kill(raw(pid), 0) != 0 && errno == ESRCH; }

}  // namespace

EventWaiter::EventWaiter() : inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) { inotify_.keep_from_children(); }

void EventWaiter::watch(const std::string& folder, const std::vector<std::string>& endings, Changes changes) {
    const std::uint32_t mask = IN_MOVED_TO | IN_DELETE | (changes == Changes::of_names ? IN_CREATE : IN_CLOSE_WRITE);
    const int watch = ::inotify_add_watch(inotify_.get(), folder.c_str(), mask | IN_MASK_ADD);
    if (watch < 0) return;
    folders_[watch].first = folder;
    folders_[watch].second.insert(endings.begin(), endings.end());
}

void EventWaiter::read_changes(Events& events) {
    alignas(inotify_event) std::array<char, 16384> buffer{};
    for (ssize_t filled = 0; (filled = ::read(inotify_.get(), buffer.data(), buffer.size())) > 0;) {
        for (std::size_t offset = 0; offset < static_cast<std::size_t>(filled);) {
            const auto* event = reinterpret_cast<const inotify_event*>(buffer.data() + offset);
            offset += sizeof(inotify_event) + event->len;
            // An event without a name says that events were lost, or that a folder is gone.
            if (event->len == 0) {
                events.changed_files.emplace();
                continue;
            }
            const std::string_view name = event->name;
            const auto& [folder, endings] = folders_[event->wd];
            const bool is_watched = std::ranges::any_of(endings, [&](const auto& end) { return name.ends_with(end); });
            if (is_watched) events.changed_files.insert(fmt::format("{}/{}", folder, name));
        }
    }
}

Events EventWaiter::wait(const std::set<Pid>& processes, Duration longest) {
    std::vector<std::pair<Pid, Fd>> pidfds;
    std::vector<Pid> polled;
    std::vector<pollfd> watched{{inotify_.get(), POLLIN, 0}};
    for (const Pid pid : processes) {
        Fd pidfd = pidfds.size() < kMostPidfds ? open_pidfd(pid) : Fd();
        if (!pidfd) {
            polled.push_back(pid);
            continue;
        }
        watched.push_back({pidfd.get(), POLLIN, 0});
        pidfds.emplace_back(pid, std::move(pidfd));
    }

    Events events;
    for (const Deadline deadline(longest);;) {
        std::ranges::copy_if(polled, std::inserter(events.exited, events.exited.end()), is_gone);
        if (!events.exited.empty() || !events.changed_files.empty() || deadline.passed()) return events;
        const Duration timeout = polled.empty() ? deadline.left() : std::min(deadline.left(), kProcessPollInterval);
        if (::poll(watched.data(), watched.size(), static_cast<int>(timeout.count())) <= 0) continue;
        read_changes(events);
        for (std::size_t i = 0; i < pidfds.size(); ++i) {
            if (watched[i + 1].revents != 0) events.exited.insert(pidfds[i].first);
        }
    }
}

}  // namespace cgreap
