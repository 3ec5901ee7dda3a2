// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/error.h"

namespace cgreap {

void fuzz(std::string_view input);

inline void require(bool holds) {
    if (!holds) std::abort();
}

// A parser may refuse its input with a message. Any other exception is a fault.
template <class Parse>
void may_refuse(Parse parse) {
    try {
        parse();
    } catch (const Error& error) {
        require(std::string_view(error.what()).find_first_of("\n\033") == std::string_view::npos);
    }
}

}  // namespace cgreap

// NOLINTNEXTLINE(misc-definitions-in-headers,readability-identifier-naming): each fuzzer is one file
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    cgreap::fuzz({reinterpret_cast<const char*>(data), size});
    return 0;
}
