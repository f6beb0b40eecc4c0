// Checking the lists of sizes and axes that ops take as attributes.
#pragma once

#include <algorithm>
#include <bitset>
#include <ostream>

#include "framework/op/kernel.h"

namespace lode::kernels {

// Prints a list in a message, with "?" for an entry that is not known yet. A long one is cut short.
struct Entries {
  absl::Span<const int64_t> values;

  friend std::ostream& operator<<(std::ostream& out, const Entries& entries) {
    constexpr size_t kShown = 2 * Shape::kMaxRank;
    out << '[';
    for (const int64_t& value : entries.values.subspan(0, kShown)) {
      out << (&value == entries.values.data() ? "" : ", ");
      value == kUnknownEntry ? out << '?' : out << value;
    }
    return out << (entries.values.size() > kShown ? ", ...]" : "]");
  }
};

inline int64_t SizeOfEntry(int64_t entry) { return entry == kUnknownEntry ? kUnknown : entry; }

// The shape that the attribute `name` spells out.
inline absl::StatusOr<Shape> ShapeOfEntries(const char* name, absl::Span<const int64_t> entries) {
  Shape shape;
  for (const int64_t entry : entries) {
    LODE_REQUIRE(entry >= 0 || entry == kUnknownEntry, name, " is ", Entries{entries},
                 ", but its entries must not be negative");
    shape.Append(SizeOfEntry(entry));
  }
  LODE_REQUIRE(!shape.too_deep(), name, " has ", entries.size(), " entries, but at most ",
               Shape::kMaxRank, " are possible");
  return shape;
}

// Some axes of a tensor.
class AxisSet {
 public:
  static absl::StatusOr<AxisSet> Of(absl::Span<const int64_t> axes, int rank) {
    AxisSet set;
    for (const int64_t axis : axes) {
      LODE_ASSIGN_OR_RETURN(const int wrapped, CheckAxis(axis, rank));
      set.bits_[wrapped] = true;
    }
    return set;
  }

  bool contains(int axis) const { return bits_[axis]; }
  size_t size() const { return bits_.count(); }

 private:
  std::bitset<Shape::kMaxRank> bits_;
};

// For a value that is to fill a place of known sizes. Leading axes of size 1 may be surplus.
inline absl::Status CheckBroadcastsTo(const Shape& value, absl::Span<const int64_t> place) {
  for (int axis = 0; axis < value.rank(); ++axis) {
    const int64_t target = axis + std::ssize(place) - value.rank();
    LODE_REQUIRE(value[axis] == 1 || (target >= 0 && value[axis] == place[target]),
                 "the value has shape ", value, ", which does not broadcast to the ",
                 Entries{place}, " elements that it is to fill");
  }
  return absl::OkStatus();
}

// The sizes that either of two Compatible shapes knows.
inline Shape BestKnown(Shape a, const Shape& b) {
  for (int axis = 0; axis < a.rank(); ++axis) a[axis] = std::max(a[axis], b[axis]);
  return a;
}

}  // namespace lode::kernels
