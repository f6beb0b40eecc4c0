// Tensors as requests spell them: nested lists, an object with "data", or one with "file".
#pragma once

#include <optional>
#include <string_view>

#include "tools/cli/formats/json_elements.h"
#include "tools/cli/formats/request_files.h"
#include "tools/cli/formats/request_size.h"

namespace lode::cli {

// The result lasts until `parser` is used again.
absl::StatusOr<Json> ParseJson(simdjson::dom::parser& parser, std::string_view text);

// None if `json` is no object, lacks the key, or has null for it.
std::optional<Json> Member(Json json, std::string_view key);

// `like` supplies what the JSON leaves out. A file may hold `room` bytes.
absl::StatusOr<Tensor> TensorFromJson(Json json, const VarDesc& like, const RequestFiles& files,
                                      int64_t room = kMaxRequestSize);

// An array may leave out a last size of 1 that `declared` has, as nested lists may.
Tensor WithLastSizeOf(const Shape& declared, const Tensor& array);

// A list of levels, or the offsets of a single one.
absl::StatusOr<LoD::Levels> OffsetsFromJson(Json json);

}  // namespace lode::cli
