// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstddef>
#include <span>

#include "common/base/bytes.h"
#include "common/sys/fd.h"

namespace cgreap {

// A whole file, mapped for reading. It is empty if the file cannot be mapped.
class FileMapping {
public:
    FileMapping(const Fd& file, Bytes size);
    FileMapping(const FileMapping&) = delete;
    FileMapping& operator=(const FileMapping&) = delete;
    ~FileMapping();

    std::span<std::byte> bytes() const { return bytes_; }

private:
    std::span<std::byte> bytes_;
};

}  // namespace cgreap
