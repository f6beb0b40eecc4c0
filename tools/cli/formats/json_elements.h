// The values of a tensor, from JSON.
#pragma once

#include <simdjson.h>

#include <string>

#include "absl/status/statusor.h"
#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode::cli {

using Json = simdjson::dom::element;
using JsonList = simdjson::dom::array;

// The start of its text, for a message.
std::string Excerpt(Json json);

// Nested lists, or one bare value. The outer `like.lod_level` nestings become the LoD. `like` also
// gives the dtype, a last size of 1 that was left out, and the sizes that empty lists do not show.
absl::StatusOr<Tensor> TensorFromLists(Json lists, const VarDesc& like);

// From the flat list of all its values.
absl::StatusOr<Tensor> TensorFromFlatList(Json list, DType dtype, const Shape& shape,
                                          InputKind kind);

}  // namespace lode::cli
