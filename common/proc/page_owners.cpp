// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/page_owners.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/proc/mounts.h"
#include "common/proc/open_files.h"
#include "common/proc/process.h"
#include "common/sys/host.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostSamples = 64;
constexpr std::size_t kPagesForEachSample = 64;
// Of a longer stretch, only the beginning is searched for resident pages.
constexpr std::size_t kMostPagesSearched = 16384;

std::uint64_t read_table_entry(const Fd& table, std::uint64_t index) {
    std::uint64_t entry = 0;
    const auto count = ::pread(table.get(), &entry, sizeof entry, static_cast<off_t>(index * sizeof entry));
    return count == sizeof entry ? entry : 0;
}

bool is_resident(unsigned char flags) { return (flags & 1U) != 0; }

// Through the kernel, so that a file that has just been truncated gives an error and not SIGBUS.
bool touch_page(std::byte* page) {
    std::byte copy{};
    const iovec to{&copy, 1};
    const iovec from{page, 1};
    return ::process_vm_readv(::getpid(), &to, 1, &from, 1, 0) == 1;
}

struct Reader {
    Pid pid{};
    int descriptor = 0;
    std::string path;
    Bytes size;
};

std::size_t hash_of(const std::string& path) { return std::hash<std::string>{}(path); }

// tmpfs has no cache to evict, and a user's FUSE server could hold up whoever touches its files for ever.
bool is_worth_a_look(const Mount& mount) {
    return !mount.type.starts_with("fuse") &&
           !list_has("proc,sysfs,cgroup,cgroup2,devtmpfs,tmpfs,hugetlbfs", mount.type);
}

// The process may have closed the descriptor since it was looked at, and opened another file under its number.
bool is_only_reading(const Fd& copy, FileId meant) {
    const auto file = cached_status(copy);
    return file && file->id == meant && (::fcntl(copy.get(), F_GETFL) & O_ACCMODE) == O_RDONLY;
}

// A copy of the process's own descriptor needs no permission from a file server, and breaks no lease.
Fd share_file(const Reader& reader, FileId meant) {
    if (Fd copy = copy_descriptor(open_pidfd(reader.pid), reader.descriptor))
        return is_only_reading(copy, meant) ? std::move(copy) : Fd();
    // With O_PATH the file itself is not opened, so a wrong one does no harm.
    const Fd place(::open(fmt::format("/proc/{}/fd/{}", reader.pid, reader.descriptor).c_str(), O_PATH | O_CLOEXEC));
    if (!is_only_reading(place, meant)) return {};
    return Fd(::open(fmt::format("/proc/self/fd/{}", place.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

// One reader of each file that nobody is writing.
std::map<FileId, Reader> find_readers() {
    std::map<FileId, Reader> readers;
    std::set<FileId> written;
    for_each_file_use([&](const FileUse& use) {
        if (use.is_written) written.insert(use.file.id);
        const auto descriptor = parse_number<int>(use.descriptor);
        if (descriptor && S_ISREG(use.file.mode) && use.file.size > Bytes{})
            readers.try_emplace(use.file.id, Reader{use.pid, *descriptor, std::string(use.path), use.file.size});
    });
    for (const FileId id : written) readers.erase(id);
    return readers;
}

}  // namespace

FileMapping::FileMapping(const Fd& file, Bytes size) {
    void* const start = ::mmap(nullptr, size.count, PROT_READ, MAP_SHARED, file.get(), 0);
    if (start != MAP_FAILED) bytes_ = {static_cast<std::byte*>(start), size.count};
}

FileMapping::~FileMapping() {
    if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
}

Bytes bytes_charged_to(const std::set<CgroupId>& cgroups, const BytesByCgroup& charges) {
    Bytes sum;
    for (const auto& [cgroup, bytes] : charges) {
        if (cgroups.contains(cgroup)) sum += bytes;
    }
    return sum;
}

PageOwners::PageOwners()
    : page_map_(::open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)),
      page_cgroups_(::open("/proc/kpagecgroup", O_RDONLY | O_CLOEXEC)),
      page_size_(page_size().count) {}

// Zero if it cannot be told.
CgroupId PageOwners::owner_of(std::byte* page) const {
    constexpr std::uint64_t kPresent = std::uint64_t{1} << 63U;
    constexpr std::uint64_t kFrameNumber = (std::uint64_t{1} << 55U) - 1;
    if (!touch_page(page)) return {};
    const std::uint64_t entry = read_table_entry(page_map_, reinterpret_cast<std::uintptr_t>(page) / page_size_);
    if ((entry & kPresent) == 0) return {};
    return CgroupId{read_table_entry(page_cgroups_, entry & kFrameNumber)};
}

BytesByCgroup PageOwners::charges_of(std::span<std::byte> mapping) const {
    // Without this advice, touching a page could start readahead.
    if (mapping.empty() || ::madvise(mapping.data(), mapping.size(), MADV_RANDOM) != 0) return {};
    BytesByCgroup charges;
    const std::size_t pages = (mapping.size() + page_size_ - 1) / page_size_;
    const std::size_t stride = std::max(kPagesForEachSample, (pages + kMostSamples - 1) / kMostSamples);

    for (std::size_t first = 0; first < pages; first += stride) {
        const std::size_t length = std::min(stride, pages - first);
        std::vector<unsigned char> flags(std::min(length, kMostPagesSearched));
        std::byte* const start = mapping.data() + first * page_size_;
        if (::mincore(start, flags.size() * page_size_, flags.data()) != 0) break;
        const auto resident = static_cast<std::size_t>(std::ranges::count_if(flags, is_resident));
        if (resident == 0) continue;
        const auto index = static_cast<std::size_t>(std::ranges::find_if(flags, is_resident) - flags.begin());
        charges[owner_of(start + index * page_size_)] += Bytes{length * resident / flags.size() * page_size_};
        // The kernel has mapped the page's neighbours too, and they must not count as mapped by a living process.
        ::madvise(start, length * page_size_, MADV_DONTNEED);
    }
    return charges;
}

std::vector<OpenFileCache> cache_of_open_files() {
    const PageOwners owners;
    std::vector<OpenFileCache> charges;
    if (!owners.is_available()) return charges;
    std::map<Pid, std::vector<Mount>> mounts_by_process;
    for (const auto& [id, reader] : find_readers()) {
        auto& mounts = mounts_by_process[reader.pid];
        if (mounts.empty()) mounts = read_mounts(reader.pid);
        const auto of_device = std::ranges::find(mounts, id.device, &Mount::device);
        const auto mount = of_device != mounts.end() ? std::optional(*of_device) : mount_of(mounts, reader.path);
        if (!mount || !is_worth_a_look(*mount)) continue;
        const FileMapping mapping(share_file(reader, id), reader.size);
        for (const auto& [cgroup, bytes] : owners.charges_of(mapping.bytes()))
            charges.push_back(
                {fmt::format("{}/fd/{}", reader.pid, reader.descriptor), hash_of(reader.path), cgroup, bytes});
    }
    return charges;
}

bool are_still_open(std::span<const OpenFileCache> files) {
    const Dir proc = Dir::open("/proc");
    return std::ranges::all_of(files, [&](const OpenFileCache& file) {
        return hash_of(proc.read_link(file.descriptor).value_or("")) == file.hash_of_path;
    });
}

}  // namespace cgreap
