// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <set>

#include "common/proc/page_owners.h"

namespace cgreap {

CGREAP_NAMED_ENUM(IpcKind, shm, sem, msg)

// A System V segment, set of semaphores or message queue.
struct IpcObject {
    IpcKind kind = IpcKind::shm;
    int id = 0;
    Time changed;  // when it was made or last reconfigured, to a second
    Bytes size;
    Bytes resident;
    bool is_attached = false;
    mode_t mode = 0;
    Gid group{};
};

// A POSIX queue is a file in this folder. Its times are whole seconds too.
inline constexpr const char* kPosixQueues = "/dev/mqueue";

// "SysV segment 42"
std::string ipc_object_in_words(const IpcObject& object);

// The objects in a table of /proc/sysvipc that the user has made and still owns.
std::vector<IpcObject> parse_ipc_table(IpcKind kind, std::string_view text, Uid user);
std::vector<IpcObject> ipc_objects_of(Uid user);
std::set<Uid> owners_of_ipc_objects();

BytesByCgroup charges_of_segment(const IpcObject& segment, const PageOwners& owners);

// An id is not used again for a long time, so this cannot hit another object. False if it is gone already.
bool remove_ipc_object(const IpcObject& object);

}  // namespace cgreap
