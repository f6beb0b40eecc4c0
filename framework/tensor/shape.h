// Public API: the sizes of a tensor.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "framework/base/host_device.h"
#include "framework/tensor/dtype.h"

namespace lode {

// A size that is not known until the program runs.
inline constexpr int64_t kUnknown = -1;

constexpr bool Known(int64_t size) { return size >= 0; }
// Whether two sizes can be equal.
constexpr bool Compatible(int64_t a, int64_t b) { return a == b || !Known(a) || !Known(b); }

// Held inline, so that copying one never allocates and a CUDA kernel can take one by value.
class Shape {
 public:
  static constexpr int kMaxRank = 9;

  Shape() = default;  // Of a 0-d tensor, which has one element.
  // More than kMaxRank sizes make a shape that ByteSize, and so any tensor or op, refuses.
  Shape(std::initializer_list<int64_t> dims) : Shape(absl::Span<const int64_t>(dims)) {}
  explicit Shape(absl::Span<const int64_t> dims) { Append(dims); }

  LODE_HOST_DEVICE int rank() const { return rank_; }
  LODE_HOST_DEVICE int64_t operator[](int axis) const { return dims_[axis]; }
  LODE_HOST_DEVICE int64_t& operator[](int axis) { return dims_[axis]; }
  int64_t back() const { return dims_[rank_ - 1]; }
  const int64_t* begin() const { return dims_; }
  const int64_t* end() const { return dims_ + rank_; }
  absl::Span<const int64_t> dims() const { return {dims_, static_cast<size_t>(rank_)}; }

  // The product of the sizes on axes [first, last), or kUnknown.
  int64_t Product(int first, int last) const {
    uint64_t product = 1;  // Unsigned, as ByteSize is what reports an overflow.
    for (int axis = first; axis < last; ++axis) {
      if (!Known(dims_[axis])) return kUnknown;
      product *= dims_[axis];
    }
    return static_cast<int64_t>(product);
  }
  int64_t numel() const { return Product(0, rank_); }
  bool known() const { return Known(numel()); }
  bool too_deep() const { return too_deep_; }

  // The sizes on axes [first, last).
  Shape Slice(int first, int last) const { return Shape(dims().subspan(first, last - first)); }
  // A copy with another size on one axis.
  Shape With(int axis, int64_t size) const {
    Shape changed = *this;
    changed[axis] = size;
    return changed;
  }

  Shape& Append(int64_t size) {
    if (rank_ < kMaxRank) {
      dims_[rank_++] = size;
    } else {
      too_deep_ = true;
    }
    return *this;
  }
  Shape& Append(absl::Span<const int64_t> sizes) {
    for (const int64_t size : sizes) Append(size);
    return *this;
  }

  friend bool operator==(const Shape& a, const Shape& b) { return a.dims() == b.dims(); }

 private:
  int64_t dims_[kMaxRank] = {};
  int rank_ = 0;
  bool too_deep_ = false;
};

// Whether the ranks are equal and each pair of sizes is Compatible.
bool Compatible(const Shape& a, const Shape& b);

// The bytes of a dense tensor. Fails on a negative size, too many axes or an absurd total.
absl::StatusOr<size_t> ByteSize(DType dtype, const Shape& shape);

std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace lode
