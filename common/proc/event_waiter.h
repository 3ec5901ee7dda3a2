// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>

#include "common/sys/fd.h"

namespace cgreap {

// What ended a sleep. All is empty if the time ran out.
struct Events {
    std::set<std::string> changed_files;
    std::set<Pid> exited;
};

// Sleeps until a file changes, a process exits or a time has passed.
class EventWaiter {
public:
    enum class Changes { of_names, of_names_and_contents };

    EventWaiter();

    // Watches the files in a folder whose names end in one of the endings. A folder that cannot be watched is
    // passed over, so callers also look again after some time.
    void watch(const std::string& folder, const std::vector<std::string>& endings, Changes changes);

    Events wait(const std::set<Pid>& processes, Duration longest);

private:
    void read_changes(Events& events);

    Fd inotify_;
    std::map<int, std::pair<std::string, std::set<std::string>>> folders_;  // the path and endings of each watch
};

}  // namespace cgreap
