#include "ops/shape/kernels/constants.h"

#include <algorithm>

namespace lode::kernels {

absl::Status ConstantList::CheckFills(const Shape& shape) const {
  LODE_REQUIRE(std::max({integers_.size(), reals_.size(), singles_.size()}) == size(),
               "the constants are of several types; give them in one list, as one type");
  LODE_REQUIRE(static_cast<int64_t>(size()) == shape.numel(), "there are ", size(),
               " constants, but shape ", shape, " needs ", shape.numel());
  return absl::OkStatus();
}

absl::Status ConstantList::Write(DType dtype, void* to, Copier& copier) const {
  const size_t element_size = SizeOf(dtype);
  const size_t per_chunk = Copier::kMaxPutBytes / element_size;
  for (size_t first = 0; first < size(); first += per_chunk) {
    std::byte chunk[Copier::kMaxPutBytes];
    const size_t count = std::min(per_chunk, size() - first);
    for (size_t i = 0; i < count; ++i) {
      std::byte* element = chunk + i * element_size;
      if (!integers_.empty()) {
        StoreAs(dtype, integers_[first + i], element);
      } else {
        StoreAs<double>(dtype, reals_.empty() ? singles_[first + i] : reals_[first + i], element);
      }
    }
    LODE_RETURN_IF_ERROR(copier.Put(static_cast<std::byte*>(to) + first * element_size, chunk,
                                    count * element_size));
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
