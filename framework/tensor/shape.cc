#include "framework/tensor/shape.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "framework/base/status.h"

namespace lode {

bool Compatible(const Shape& a, const Shape& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](int64_t x, int64_t y) { return Compatible(x, y); });
}

absl::StatusOr<size_t> ByteSize(DType dtype, const Shape& shape) {
  // Beyond any machine, yet small enough that sums of sizes and offsets cannot overflow.
  constexpr size_t kMaxBytes = size_t{1} << 46;
  LODE_REQUIRE(!shape.too_deep(), "a tensor can have at most ", Shape::kMaxRank, " dimensions");
  size_t bytes = SizeOf(dtype);
  bool empty = false;
  for (const int64_t size : shape) {
    LODE_REQUIRE(Known(size), "shape ", shape, " has a negative size");
    // The other sizes of an empty tensor are held to the limit too: kernels multiply them.
    empty |= size == 0;
    LODE_REQUIRE(size == 0 || (!__builtin_mul_overflow(bytes, size, &bytes) && bytes <= kMaxBytes),
                 "shape ", shape, " is too large for any memory");
  }
  return empty ? 0 : bytes;
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  return out << '[' << absl::StrJoin(shape, ", ") << ']';
}

}  // namespace lode
