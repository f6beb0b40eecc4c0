#include "ops/shape/reverse_mover.h"

namespace lode::kernels {
namespace {

template <class Forward>
absl::Status MoveInReverse(const Forward& forward, OutputList gradients, Reads reads,
                           Mover& mover) {
  for (size_t i = 0; reads != Reads::kOnce && i < gradients.size(); ++i) {
    LODE_RETURN_IF_ERROR(mover.Zero(StridedView(*gradients[i])));
  }
  ReverseMover reverse(mover, reads);
  return Move(forward, reverse);
}

// `others` are the forward op's inputs after the first.
template <class Forward, class Backward, class Result, class... Others>
absl::Status MoveBack(const Backward& op, const Result& d_out, Operand* d_x, Reads reads,
                      Mover& mover, Others... others) {
  if (d_x == nullptr) return absl::OkStatus();
  return MoveInReverse(Forward{*d_x, others..., AsOutput(d_out), op.attrs, op.scratch}, {&d_x, 1},
                       reads, mover);
}

template <class Forward, class Backward, class Result>
absl::Status MoveBack(const Backward& op, const Result& d_out, OutputList d_x, Reads reads,
                      Mover& mover) {
  if (d_x.empty()) return absl::OkStatus();
  return MoveInReverse(Forward{d_x, AsOutput(d_out), op.attrs, op.scratch}, d_x, reads, mover);
}

}  // namespace

#define LODE_MOVE_BACK(Name, d_out, d_x, reads, ...)                \
  absl::Status Move(const Name##BackwardArgs& op, Mover& mover) {   \
    return MoveBack<Name##Args>(op, op.d_out, op.d_x, Reads::reads, \
                                mover __VA_OPT__(, ) __VA_ARGS__);  \
  }

LODE_MOVE_BACK(Concat, d_out, d_x, kOnce)
LODE_MOVE_BACK(Split, d_out, d_x, kOnce)
LODE_MOVE_BACK(Stack, d_y, d_x, kOnce)
LODE_MOVE_BACK(Unstack, d_y, d_x, kOnce)
LODE_MOVE_BACK(Flip, d_out, d_x, kOnce)
LODE_MOVE_BACK(Roll, d_out, d_x, kOnce)
LODE_MOVE_BACK(Regroup, d_out, d_x, kOnce)
LODE_MOVE_BACK(Slicing, d_out, d_input, kAtMostOnce)
LODE_MOVE_BACK(Crop, d_out, d_x, kAtMostOnce)
LODE_MOVE_BACK(Diag, d_out, d_x, kAtMostOnce)
LODE_MOVE_BACK(Expand, d_out, d_x, kRepeatedly)
LODE_MOVE_BACK(ExpandAs, d_out, d_x, kRepeatedly, op.y)
LODE_MOVE_BACK(BroadcastTensors, d_out, d_x, kRepeatedly)
LODE_MOVE_BACK(Tile, d_out, d_x, kRepeatedly)
LODE_MOVE_BACK(Meshgrid, d_out, d_x, kRepeatedly)
LODE_MOVE_BACK(RepeatInterleave, d_out, d_x, kRepeatedly, op.repeats_tensor)

#undef LODE_MOVE_BACK

}  // namespace lode::kernels
