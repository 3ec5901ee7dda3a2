// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/sysv_ipc.h"

#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include <array>

#include "common/sys/dir.h"
#include "common/sys/lists.h"

namespace cgreap {

std::string ipc_object_in_words(const IpcObject& object) {
    constexpr std::array kWords{"segment", "semaphore set", "queue"};
    return fmt::format("SysV {} {}", kWords.at(static_cast<std::size_t>(object.kind)), object.id);
}

std::vector<IpcObject> parse_ipc_table(IpcKind kind, std::string_view text, Uid user) {
    const auto [first_line, rows] = split_once(text, '\n');
    const auto titles = split(first_line);
    std::vector<IpcObject> objects;
    for (const auto row : split(rows, "\n")) {
        const auto columns = split(row);
        if (columns.size() != titles.size() || columns.size() < 2) continue;
        const auto number = [&](std::string_view title, int base = 10) -> std::uint64_t {
            const auto index = static_cast<std::size_t>(std::ranges::find(titles, title) - titles.begin());
            return index < columns.size() ? parse_number<std::uint64_t>(columns[index], base).value_or(0) : 0;
        };
        const auto id = parse_number<int>(columns[1]);
        if (!id || number("uid") != raw(user) || number("cuid") != raw(user)) continue;
        const std::chrono::seconds changed(static_cast<std::uint32_t>(number("ctime")));
        objects.push_back({kind, *id, Time(changed), Bytes{number("size")}, Bytes{number("rss")}, number("nattch") > 0,
                           static_cast<mode_t>(number("perms", 8)), static_cast<Gid>(number("gid"))});
    }
    return objects;
}

std::vector<IpcObject> ipc_objects_of(Uid user) {
    std::vector<IpcObject> objects;
    for (const IpcKind kind : {IpcKind::shm, IpcKind::sem, IpcKind::msg}) {
        const std::string table = read_file(fmt::format("/proc/sysvipc/{}", kind)).value_or("");
        append(objects, parse_ipc_table(kind, table, user));
    }
    return objects;
}

std::set<Uid> owners_of_ipc_objects() {
    std::set<Uid> owners;
    for (const IpcKind kind : values_of<IpcKind>()) {
        const std::string table = read_file(fmt::format("/proc/sysvipc/{}", kind)).value_or("");
        const auto titles = split(split_once(table, '\n').first);
        const auto index = static_cast<std::size_t>(std::ranges::find(titles, "uid") - titles.begin());
        for (const auto row : split(table, "\n")) {
            const auto columns = split(row);
            if (const auto uid = index < columns.size() ? parse_number<Uid>(columns[index]) : std::nullopt)
                owners.insert(*uid);
        }
    }
    return owners;
}

BytesByCgroup charges_of_segment(const IpcObject& segment, const PageOwners& owners) {
    if (segment.kind != IpcKind::shm || segment.resident == Bytes{}) return {};
    void* const start = ::shmat(segment.id, nullptr, SHM_RDONLY);
    if (reinterpret_cast<std::intptr_t>(start) == -1) return {};
    auto charges = owners.charges_of({static_cast<std::byte*>(start), segment.size.count});
    ::shmdt(start);
    return charges;
}

bool remove_ipc_object(const IpcObject& object) {
    switch (object.kind) {
        case IpcKind::shm: return ::shmctl(object.id, IPC_RMID, nullptr) == 0;
        case IpcKind::sem: return ::semctl(object.id, 0, IPC_RMID) == 0;
        default: return ::msgctl(object.id, IPC_RMID, nullptr) == 0;
    }
}

}  // namespace cgreap
