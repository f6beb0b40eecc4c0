#include "ops/shape/kernels/gradient_copier.h"
#include "ops/creation/args.h"
#include "ops/shape/args.h"

namespace lode::kernels {
namespace {

template <class Forward>
absl::Status CopyInReverse(const Forward& forward, OutputList gradients, Reads reads,
                           Copier& copier) {
  for (size_t i = 0; reads != Reads::kOnce && i < gradients.size(); ++i) {
    LODE_RETURN_IF_ERROR(copier.Zero(StridedView(*gradients[i])));
  }
  ReverseCopier reverse(copier, reads);
  return RunCopies(forward, reverse);
}

// `others` are the forward op's inputs after the first.
template <class Forward, class Backward, class Result, class... Others>
absl::Status MoveBack(const Backward& op, const Result& d_out, Operand* d_x, Reads reads,
                      Copier& copier, Others... others) {
  if (d_x == nullptr) return absl::OkStatus();
  return CopyInReverse(Forward{*d_x, others..., AsOutput(d_out), op.attrs, op.scratch}, {&d_x, 1},
                       reads, copier);
}

template <class Forward, class Backward, class Result>
absl::Status MoveBack(const Backward& op, const Result& d_out, OutputList d_x, Reads reads,
                      Copier& copier) {
  if (d_x.empty()) return absl::OkStatus();
  return CopyInReverse(Forward{d_x, AsOutput(d_out), op.attrs, op.scratch}, d_x, reads, copier);
}

}  // namespace

#define LODE_COPY_BACK(Name, d_out, d_x, reads, ...)                     \
  absl::Status RunCopies(const Name##BackwardArgs& op, Copier& copier) { \
    return MoveBack<Name##Args>(op, op.d_out, op.d_x, Reads::reads,      \
                                copier __VA_OPT__(, ) __VA_ARGS__);      \
  }

LODE_COPY_BACK(Concat, d_out, d_x, kOnce)
LODE_COPY_BACK(Split, d_out, d_x, kOnce)
LODE_COPY_BACK(Stack, d_y, d_x, kOnce)
LODE_COPY_BACK(Unstack, d_y, d_x, kOnce)
LODE_COPY_BACK(Flip, d_out, d_x, kOnce)
LODE_COPY_BACK(Roll, d_out, d_x, kOnce)
LODE_COPY_BACK(Regroup, d_out, d_x, kOnce)
LODE_COPY_BACK(Slicing, d_out, d_input, kAtMostOnce)
LODE_COPY_BACK(Crop, d_out, d_x, kAtMostOnce)
LODE_COPY_BACK(Diag, d_out, d_x, kAtMostOnce)
LODE_COPY_BACK(TemporalShift, d_out, d_x, kAtMostOnce)
LODE_COPY_BACK(Expand, d_out, d_x, kRepeatedly)
LODE_COPY_BACK(ExpandAs, d_out, d_x, kRepeatedly, op.y)
LODE_COPY_BACK(BroadcastTensors, d_out, d_x, kRepeatedly)
LODE_COPY_BACK(Tile, d_out, d_x, kRepeatedly)
LODE_COPY_BACK(Meshgrid, d_out, d_x, kRepeatedly)
LODE_COPY_BACK(RepeatInterleave, d_out, d_x, kRepeatedly, op.repeats_tensor)

#undef LODE_COPY_BACK

}  // namespace lode::kernels
