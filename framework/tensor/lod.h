// Public API: level of detail (LoD), which divides the rows of a tensor into nested sequences.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "framework/tensor/shape.h"

namespace lode {

// Offsets at any number of levels, outermost first. Each level starts at 0, never decreases and
// indexes the sequences of the next; the innermost indexes rows. Immutable, cheap to copy, and
// compared by value.
class LoD {
 public:
  using Levels = std::vector<std::vector<int64_t>>;
  // More than this is taken for a mistake or damage, in a declaration or a weight.
  static constexpr int kMaxLevels = 64;

  LoD() = default;  // No levels: a plain tensor.
  static absl::StatusOr<LoD> FromOffsets(Levels offsets);
  static absl::StatusOr<LoD> FromLengths(const Levels& lengths);
  // What is known of a LoD while a program is being built: only its depth.
  static LoD Unknown(int levels) { return {nullptr, levels}; }

  int levels() const { return levels_; }
  bool empty() const { return levels_ == 0; }
  bool known() const { return empty() || offsets_ != nullptr; }

  // These need known offsets.
  absl::Span<const int64_t> operator[](int level) const { return (*offsets_)[level]; }
  absl::Span<const int64_t> innermost() const { return (*this)[levels_ - 1]; }
  Levels ToOffsets() const;
  Levels ToLengths() const;

  // The number of innermost sequences, or kUnknown. Needs at least one level.
  int64_t sequences() const {
    return known() ? static_cast<int64_t>(innermost().size()) - 1 : kUnknown;
  }

  // Describes a tensor that has one row for each innermost sequence of this one.
  LoD WithoutInnermost() const { return levels_ > 1 ? LoD(offsets_, levels_ - 1) : LoD(); }

  // Checks the rules above, naming the level and position that break them.
  absl::Status Validate() const;
  // Checks that the innermost level ends at the number of rows.
  absl::Status CheckFits(const Shape& shape) const;

  friend bool operator==(const LoD& a, const LoD& b);

 private:
  friend struct Operand;
  LoD(std::shared_ptr<const Levels> offsets, int levels)
      : offsets_(std::move(offsets)), levels_(levels) {}

  std::shared_ptr<const Levels> offsets_;  // May hold more than `levels_` levels.
  int levels_ = 0;
};

// Whether two LoDs can be equal: they are, or they have one depth and either is unknown.
bool Compatible(const LoD& a, const LoD& b);

// Long levels are cut short.
std::ostream& operator<<(std::ostream& out, const LoD& lod);

}  // namespace lode
