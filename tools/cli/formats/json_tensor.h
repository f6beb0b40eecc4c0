// Tensors as requests spell them: nested lists, an object with "data", or one with "file".
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "tools/cli/formats/json_elements.h"
#include "tools/cli/formats/request_size.h"

namespace lode::cli {

// The result lasts until `parser` is used again.
absl::StatusOr<Json> ParseJson(simdjson::dom::parser& parser, std::string_view text);

// None if `json` is no object, lacks the key, or has null for it.
std::optional<Json> Member(Json json, std::string_view key);

// `like` supplies what the JSON leaves out, and a file is relative to `folder` and may hold `room`
// bytes.
absl::StatusOr<Tensor> TensorFromJson(Json json, const VarDesc& like,
                                      const std::filesystem::path& folder,
                                      int64_t room = kMaxRequestSize);

// A list of levels, or the offsets of a single one.
absl::StatusOr<LoD::Levels> OffsetsFromJson(Json json);

}  // namespace lode::cli
