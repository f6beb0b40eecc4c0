#include "framework/data/text_ids.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "framework/base/status.h"

namespace lode {

int64_t HashId(std::string_view text) {
  return static_cast<int64_t>(XXH64(text.data(), text.size(), /*seed=*/0));
}

absl::StatusOr<Tensor> HashedFeed(const VarDesc& input, const std::vector<std::string>& ids,
                                  LoD lod) {
  LODE_REQUIRE(input.input_kind == InputKind::kText, "input '", input.name, "' is ", input,
               ", so it takes no text; declare it with HashedInput");
  Shape shape = input.shape;
  if (shape.rank() > 0) {
    const Shape row = shape.With(0, 1);
    LODE_REQUIRE(row.known() && row.numel() > 0 && std::ssize(ids) % row.numel() == 0, "input '",
                 input.name, "' is ", input, ", and ", ids.size(), " ids do not fill such rows");
    shape[0] = std::ssize(ids) / row.numel();
  }
  std::vector<int64_t> keys(ids.size());
  std::ranges::transform(ids, keys.begin(), HashId);
  return Tensor::FromValues<int64_t>(shape, keys, std::move(lod));
}

}  // namespace lode
