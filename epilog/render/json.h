// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <nlohmann/json.hpp>

#include "common/cleanup/notices.h"

namespace cgreap {

using Json = nlohmann::ordered_json;

// Fields are only ever added. It would rise if one had to change its meaning.
inline constexpr int kJsonSchemaVersion = 1;

// One line of ASCII. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& value);

// Prints an object, led by the schema version and the name of the node on which the command ran.
void print_json(const std::string& node, Json document);
Json with_header(const std::string& node, Json document);

// Null where there is no value.
Json json_of(std::optional<Bytes> size);
Json json_of(std::optional<Uid> uid);
Json json_of(const std::string& text);

Json json_of(const Outcome& outcome);
Json json_of(const StuckTask& task);

// One sentence for a person, in printable ASCII.
std::string notice_summary(const Notice& notice);

Json json_of(const Notice& notice);

}  // namespace cgreap
