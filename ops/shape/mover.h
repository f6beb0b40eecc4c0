// Most ops of this family only move bytes. Each is written once, as a Move function, and runs on
// the CPU or on a GPU according to the Mover that it is given.
#pragma once

#include <cstdint>

#include "ops/shape/args.h"
#include "ops/shape/strided.h"

namespace lode::kernels {

class Mover {
 public:
  static constexpr size_t kMaxPutBytes = 2048;
  enum class Direction { kJoin, kSplit };

  virtual ~Mover() = default;

  // The views have the same sizes, and no element is both read and written.
  virtual absl::Status Copy(const StridedView& to, const StridedView& from) = 0;
  // Adds float32 or float64 elements. `to` may repeat its elements, but only by strides of 0.
  virtual absl::Status Add(const StridedView& to, const StridedView& from) = 0;
  // Sets every element to the one at `element`, which is on the host.
  virtual absl::Status Fill(const StridedView& to, const void* element) = 0;
  // Writes at most kMaxPutBytes that are on the host.
  virtual absl::Status Put(void* to, const void* bytes, size_t size) = 0;
  // Each of the `rows` rows of `whole` is the same row of all the parts, end to end.
  virtual absl::Status Interleave(Direction direction, InputList parts, const Operand& whole,
                                  int64_t rows) = 0;

  absl::Status Zero(const StridedView& to) {
    const uint64_t zero = 0;
    return Fill(to, &zero);
  }
  // For an op that changes a part of its input, and may have been given the same bytes for both.
  absl::Status CopyUnlessInPlace(const Operand& out, const Operand& in) {
    return out.data == in.data ? absl::OkStatus() : Copy(StridedView(out), StridedView(in));
  }
};

Mover& HostMover();

// clang-format off
#define LODE_FOR_EACH_MOVING_OP(X)                                                                \
  X(AssignValue) X(Eye) X(FillAnyLike) X(FillConstant) X(FillConstantBatchSizeLike) X(Transpose)  \
  X(BroadcastTensors) X(BroadcastTensorsBackward) X(Concat) X(ConcatBackward)                     \
  X(Crop) X(CropBackward) X(Diag) X(DiagBackward) X(Expand) X(ExpandBackward)                     \
  X(ExpandAs) X(ExpandAsBackward) X(Flip) X(FlipBackward) X(Meshgrid) X(MeshgridBackward)         \
  X(Padding) X(PaddingBackward) X(Regroup) X(RegroupBackward)                                     \
  X(RepeatInterleave) X(RepeatInterleaveBackward) X(Roll) X(RollBackward)                         \
  X(SetValue) X(SetValueBackward) X(Slicing) X(SlicingBackward) X(Split) X(SplitBackward)         \
  X(Stack) X(StackBackward) X(Tile) X(TileBackward) X(Unfold) X(UnfoldBackward)                   \
  X(Unstack) X(UnstackBackward)
// clang-format on

#define LODE_DECLARE_MOVE(Name) absl::Status Move(const Name##Args& op, Mover& mover);
LODE_FOR_EACH_MOVING_OP(LODE_DECLARE_MOVE)
#undef LODE_DECLARE_MOVE

}  // namespace lode::kernels
