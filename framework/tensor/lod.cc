#include "framework/tensor/lod.h"

#include <numeric>

#include "absl/strings/str_join.h"
#include "framework/base/status.h"

namespace lode {

absl::StatusOr<LoD> LoD::FromOffsets(Levels offsets) {
  const int levels = static_cast<int>(offsets.size());
  if (levels == 0) return LoD();
  LoD lod(std::make_shared<const Levels>(std::move(offsets)), levels);
  LODE_RETURN_IF_ERROR(lod.Validate());
  return lod;
}

absl::StatusOr<LoD> LoD::FromLengths(const Levels& lengths) {
  Levels offsets(lengths.size(), {0});
  for (size_t level = 0; level < lengths.size(); ++level) {
    offsets[level].reserve(lengths[level].size() + 1);
    for (const int64_t length : lengths[level]) {
      int64_t end = 0;
      LODE_REQUIRE(length >= 0 && !__builtin_add_overflow(offsets[level].back(), length, &end),
                   "LoD level ", level, " has the length ", length, " at position ",
                   offsets[level].size() - 1, "; a length is a count, from 0 up");
      offsets[level].push_back(end);
    }
  }
  return FromOffsets(std::move(offsets));
}

LoD::Levels LoD::ToOffsets() const {
  return empty() ? Levels() : Levels(offsets_->begin(), offsets_->begin() + levels_);
}

LoD::Levels LoD::ToLengths() const {
  Levels lengths = ToOffsets();
  for (std::vector<int64_t>& level : lengths) {
    std::adjacent_difference(level.begin(), level.end(), level.begin());
    level.erase(level.begin());
  }
  return lengths;
}

absl::Status LoD::Validate() const {
  for (int level = 0; level < levels_; ++level) {
    const absl::Span<const int64_t> offsets = (*this)[level];
    LODE_REQUIRE(offsets.size() >= 2, "LoD level ", level, " has ", offsets.size(),
                 " offsets, but needs at least two, as in [0, 3] for one sequence of three");
    LODE_REQUIRE(offsets[0] == 0, "LoD level ", level, " starts with ", offsets[0],
                 " at position 0, but offsets start at 0: lengths 3, 2 are offsets [0, 3, 5]");
    for (size_t i = 1; i < offsets.size(); ++i) {
      LODE_REQUIRE(offsets[i] >= offsets[i - 1], "LoD level ", level, " falls from ",
                   offsets[i - 1], " to ", offsets[i], " at position ", i,
                   ", but offsets never decrease");
    }
    if (level == 0) continue;
    const absl::Span<const int64_t> outer = (*this)[level - 1];
    LODE_REQUIRE(outer.back() == std::ssize(offsets) - 1, "LoD level ", level - 1, " ends with ",
                 outer.back(), " at position ", outer.size() - 1, ", but level ", level, " has ",
                 offsets.size() - 1, " sequences; an outer level counts the next one's sequences");
  }
  return absl::OkStatus();
}

absl::Status LoD::CheckFits(const Shape& shape) const {
  if (empty()) return absl::OkStatus();
  LODE_REQUIRE(shape.rank() > 0, "a 0-d tensor has no rows for a LoD to divide");
  LODE_REQUIRE(!known() || Compatible(innermost().back(), shape[0]), "LoD level ", levels_ - 1,
               " ends with ", innermost().back(), " at position ", sequences(),
               ", but the data has ", shape[0], " rows; the last offset is the number of rows");
  return absl::OkStatus();
}

bool operator==(const LoD& a, const LoD& b) {
  if (a.levels_ != b.levels_ || a.known() != b.known()) return false;
  return a.empty() || a.offsets_ == b.offsets_ ||
         std::equal(a.offsets_->begin(), a.offsets_->begin() + a.levels_, b.offsets_->begin());
}

bool Compatible(const LoD& a, const LoD& b) {
  return a.known() && b.known() ? a == b : a.levels() == b.levels();
}

std::ostream& operator<<(std::ostream& out, const LoD& lod) {
  constexpr size_t kShown = 16;
  if (!lod.known()) return out << lod.levels() << " levels";
  out << '[';
  for (int level = 0; level < lod.levels(); ++level) {
    out << (level > 0 ? ", [" : "[") << absl::StrJoin(lod[level].subspan(0, kShown), ", ");
    if (lod[level].size() > kShown) out << ", ..., " << lod[level].back();
    out << ']';
  }
  return out << ']';
}

}  // namespace lode
