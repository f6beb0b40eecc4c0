// Where the examples of a batch go in the ops that make tensors.
#include <algorithm>
#include <optional>
#include <vector>

#include "framework/op/batch_rule.h"
#include "ops/creation/args.h"

namespace lode::kernels {
namespace {

void FollowNewTensor(BatchCall& call, const std::vector<int64_t>& shape) {
  const std::optional<int> axis = CountingEntry(call.FollowSizes("shape", shape));
  if (!axis) return FollowNothing(call);
  call.output().layout.axis = *axis;
}

}  // namespace

void FollowFill(BatchCall& call) {
  FollowNewTensor(call, call.attrs_as<FillConstantAttrs>().shape);
}

void FollowRandom(BatchCall& call) { FollowNewTensor(call, call.attrs_as<RandomAttrs>().shape); }

void FollowRandint(BatchCall& call) { FollowNewTensor(call, call.attrs_as<RandintAttrs>().shape); }

void FollowFillBatchSizeLike(BatchCall& call) {
  const auto& attrs = call.attrs_as<FillConstantBatchSizeLikeAttrs>();
  BatchOperand& x = call.first();
  x.followed = true;
  if (x.axis() == attrs.input_dim_idx) call.Follow(x, static_cast<int>(attrs.output_dim_idx));
}

void FollowTriangle(BatchCall& call) { FollowAcross(call, {-2, -1}); }

void FollowOneHot(BatchCall& call) { FollowLeadingAxes(call, call.output().rank() - 1); }

}  // namespace lode::kernels
