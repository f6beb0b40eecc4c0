// What the CPU and CUDA kernels of sequence_attention and of its gradient share.
#pragma once

#include <cmath>

#include "ops/nn/kernels/dropout.h"
#include "ops/sequence/args.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {

// Holds only pointers and numbers, so CUDA kernels take it by value.
struct AttendingSequences {
  // For the arguments of the op or of its gradient.
  template <class Args>
  static absl::StatusOr<AttendingSequences> Of(const Args& op, Side side) {
    const float dropped = op.attrs.is_test ? 0 : op.attrs.dropout_prob;
    LODE_REQUIRE(dropped == 0 || op.seed != nullptr,
                 "dropout needs the input Seed; give it, or set is_test");
    const int64_t depth = op.query.shape[1] / op.attrs.heads;
    return AttendingSequences{
        .queries = Sequences::Ragged(op.query, side),
        .keys = Sequences::Ragged(op.key, side),
        .heads = op.attrs.heads,
        .depth = depth,
        .width = op.value.shape[1] / op.attrs.heads,
        .scale = 1 / std::sqrt(static_cast<double>(depth)),
        .causal = op.attrs.causal,
        .dropped = dropped,
        .seed = dropped == 0 ? 0 : static_cast<uint64_t>(op.seed->IndexAt(0))};
  }

  // How many of the first keys of sequence `s` its query at `step` sees.
  LODE_HOST_DEVICE int64_t VisibleKeys(int64_t s, int64_t step) const {
    const int64_t hidden = causal ? queries.Length(s) - 1 - step : 0;
    return hidden < keys.Length(s) ? keys.Length(s) - hidden : 0;
  }

  // What dropout multiplies a weight by. The draws of a query's head come from its position in
  // Query, so a rank can skip those of earlier ranks as it does for dropout.
  LODE_HOST_DEVICE float DropoutFactor(int64_t query_row, int64_t head, int64_t key_step) const {
    if (dropped == 0) return 1;
    const uint64_t own_seed = DropoutBits(seed, (query_row * heads + head) * depth);
    return DropoutKeeps(own_seed, key_step, dropped) ? 1 / (1 - dropped) : 0;
  }

  Sequences queries;
  Sequences keys;
  int64_t heads;
  int64_t depth;  // Of a head of a query or a key.
  int64_t width;  // Of a head of a value.
  double scale;
  bool causal;
  float dropped;
  uint64_t seed;
};

}  // namespace lode::kernels
