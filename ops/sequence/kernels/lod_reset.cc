#include <algorithm>

#include "ops/sequence/args.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {
namespace {

absl::Status TakeLoDOf(const Operand& y, const Operand& x, Operand& out) {
  out.shape = x.shape;
  out.lod = y.lod;
  return InContext(out.lod.CheckFits(x.shape), "Y's LoD does not fit X");
}

}  // namespace

absl::Status Infer(const SameOffsetsArgs& op) {
  op.out.ShapeLike(op.x);
  const LoD& own = op.x.lod;
  const LoD& like = op.like.lod;
  if (!own.known() || !like.known()) return absl::OkStatus();
  for (int depth = 1; depth <= std::min(own.levels(), like.levels()); ++depth) {
    LODE_REQUIRE(own[own.levels() - depth] == like[like.levels() - depth], "rows with the offsets ",
                 own, " cannot be combined with rows that have ", like,
                 "; give both the same sequence lengths, or use lod_reset");
  }
  return absl::OkStatus();
}

absl::Status Infer(const LodResetArgs& op) {
  if (op.y != nullptr && !op.y->lod.empty()) return TakeLoDOf(*op.y, op.x, op.out);
  LODE_REQUIRE(op.y != nullptr || !op.attrs.target_lod.empty(),
               "there are no new offsets; give Y or target_lod");
  LODE_REQUIRE(op.y == nullptr || op.y->dtype == DType::kInt32 || op.y->dtype == DType::kInt64,
               "input Y is ", op.y->dtype, " with no LoD, but must have a LoD or hold offsets");
  const int kept = op.attrs.append ? op.x.lod.levels() : 0;
  op.out.shape = op.x.shape;
  if ((kept > 0 && !op.x.lod.known()) || (op.y != nullptr && op.y->data == nullptr)) {
    op.out.lod = LoD::Unknown(kept + 1);
    return op.out.lod.CheckFits(op.x.shape);
  }
  const absl::Span<std::vector<int64_t>> levels = op.out.NewLoD(kept + 1);
  for (int level = 0; level < kept; ++level) {
    levels[level].assign(op.x.lod[level].begin(), op.x.lod[level].end());
  }
  if (op.y == nullptr) {
    levels.back() = op.attrs.target_lod;
  } else {
    levels.back().resize(op.y->numel());
    for (int64_t i = 0; i < op.y->numel(); ++i) levels.back()[i] = op.y->IndexAt(i);
  }
  LODE_RETURN_IF_ERROR(op.out.lod.Validate());
  return op.out.lod.CheckFits(op.x.shape);
}

absl::Status Infer(const LodLikeArgs& op) { return TakeLoDOf(op.y, op.x, op.out); }

absl::Status Infer(const SequenceReshapeArgs& op) {
  const int64_t width = op.x.row_size();
  const int64_t new_width = op.attrs.new_dim;
  LODE_REQUIRE(new_width > 0, "new_dim is ", new_width, ", but must be positive");
  op.out.shape = {kUnknown, new_width};
  if (!op.x.lod.known() || !Known(width)) return LeaveRowsUnknown(op.out, op.x.lod.levels());
  const Sequences sequences = Sequences::Ragged(op.x);
  std::vector<int64_t>& offsets = op.out.NewInnermost(op.x.lod);
  for (int64_t s = 0; s < sequences.count; ++s) {
    const int64_t values = MultiplySizes(sequences.Length(s), width);
    LODE_REQUIRE(values % new_width == 0, "sequence ", s, " has ", values,
                 " values, which do not make whole rows of new_dim ", new_width);
    offsets.push_back(AddSizes(offsets.back(), values / new_width));
  }
  op.out.shape[0] = offsets.back();
  return absl::OkStatus();
}

}  // namespace lode::kernels
