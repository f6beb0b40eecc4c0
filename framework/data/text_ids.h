// Public API: text ids, such as the names of users and pages, as the keys of a table.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode {

// The bits of XXH64, with the seed 0, of the text in UTF-8.
int64_t HashId(std::string_view text);

// A feed for `input`, which must be hashed. `ids` fill its rows in order, and `lod` divides those.
absl::StatusOr<Tensor> HashedFeed(const VarDesc& input, const std::vector<std::string>& ids,
                                  LoD lod = {});

}  // namespace lode
