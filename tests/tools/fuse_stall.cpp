// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/tools/fuse_stall.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/mount.h>
#include <unistd.h>

#include <cstring>

#include "common/sys/error.h"
#include "common/sys/fd.h"

namespace cgreap {

void serve_stalled_fuse(const std::string& mount_point) {
    const Fd device(::open("/dev/fuse", O_RDWR | O_CLOEXEC));
    const auto options = fmt::format("fd={},rootmode=40755,user_id=0,group_id=0,allow_other", device.get());
    if (::mount("stalled", mount_point.c_str(), "fuse.stalled", 0, options.c_str()) != 0) {
        throw SystemError(errno, "mount", mount_point);
    }
    std::vector<char> request(mib(1).count);
    while (::read(device.get(), request.data(), request.size()) > 0) {
        fuse_in_header header{};
        std::memcpy(&header, request.data(), sizeof header);
        if (header.opcode != FUSE_INIT) continue;
        struct {
            fuse_out_header header;
            fuse_init_out init;
        } reply{};
        reply.header = {.len = sizeof reply, .error = 0, .unique = header.unique};
        reply.init.major = FUSE_KERNEL_VERSION;
        reply.init.minor = FUSE_KERNEL_MINOR_VERSION;
        reply.init.max_write = 4096;
        // Or else one stalled lookup would hold up all others in the directory, before they reach the server.
        reply.init.flags = FUSE_PARALLEL_DIROPS;
        write_all(device.get(), {reinterpret_cast<const char*>(&reply), sizeof reply});
    }
    throw SystemError(errno, "read", "/dev/fuse");
}

}  // namespace cgreap
