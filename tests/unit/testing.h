// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <filesystem>
#include <fstream>

#include "common/sys/error.h"
#include "common/sys/text.h"
#include "common/sys/values.h"

namespace cgreap {

// The message with which something is refused.
template <class Action>
std::string refusal_of(Action action) {
    try {
        action();
    } catch (const Error& error) {
        return error.what();
    }
    return "it was accepted";
}

class ScratchFolder {
public:
    ScratchFolder() : path_(std::filesystem::temp_directory_path() / "cgreap-unit-XXXXXX") {
        REQUIRE(::mkdtemp(path_.data()) != nullptr);
    }
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;
    ~ScratchFolder() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    const std::string& path() const { return path_; }

    // Returns the file's path.
    std::string write(std::string_view name, std::string_view text) const {
        std::string file = fmt::format("{}/{}", path_, name);
        std::ofstream(file) << text;
        return file;
    }

private:
    std::string path_;
};

}  // namespace cgreap
