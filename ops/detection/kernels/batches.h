// Boxes of several images, listed end to end.
#pragma once

#include "framework/op/kernel.h"

namespace lode::kernels {

// The number of images that `boxes` are of: by `counts` if given, else by their LoD, else one.
inline int64_t ImageCountOf(const Operand& boxes, const Operand* counts) {
  if (counts != nullptr) return counts->numel();
  return boxes.lod.empty() ? 1 : boxes.lod.sequences();
}

// Where the boxes of each image start, and then where the last end.
inline absl::StatusOr<absl::Span<const int64_t>> BoxOffsetsOf(const Operand& boxes,
                                                              const Operand* counts,
                                                              Scratch& scratch) {
  if (counts == nullptr && !boxes.lod.empty()) return boxes.lod.innermost();
  const int64_t images = ImageCountOf(boxes, counts);
  int64_t* offsets = scratch.Take<int64_t>(images + 1);
  offsets[0] = 0;
  for (int64_t i = 0; i < images; ++i) {
    const int64_t count = counts != nullptr ? counts->IndexAt(i) : boxes.rows();
    LODE_REQUIRE(count >= 0, "RoisNum holds ", count, ", but no count may be negative");
    offsets[i + 1] = AddSizes(offsets[i], count);
  }
  LODE_REQUIRE(offsets[images] == boxes.rows(), "RoisNum adds up to ", offsets[images],
               ", but there are ", boxes.rows(), " boxes");
  return absl::MakeConstSpan(offsets, images + 1);
}

// For the ops that pool a grid of bins in each box of an image.
template <class Args>
absl::Status InferRoiBins(const Args& op) {
  LODE_RETURN_IF_ERROR(CheckRank("X", op.x, 4));
  LODE_RETURN_IF_ERROR(CheckShape("ROIs", op.rois, {kUnknown, 4}));
  LODE_REQUIRE(op.attrs.pooled_height > 0 && op.attrs.pooled_width > 0, "the pooled size is ",
               op.attrs.pooled_height, " by ", op.attrs.pooled_width, ", but must be positive");
  const int64_t images = ImageCountOf(op.rois, op.rois_num);
  LODE_REQUIRE(Compatible(images, op.x.rows()), "X has ", op.x.rows(),
               " images, but the boxes are of ", images,
               "; give RoisNum, or a LoD on ROIs, with one entry for each image");
  op.out.shape = {op.rois.rows(), op.x.shape[1], op.attrs.pooled_height, op.attrs.pooled_width};
  return absl::OkStatus();
}

}  // namespace lode::kernels
