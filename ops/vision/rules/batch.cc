// Where the examples of a batch go in the batch norm.
#include "framework/op/batch_rule.h"
#include "ops/vision/kernels/norm.h"

namespace lode::kernels {

void FollowBatchNorm(BatchCall& call) {
  if (UsesStoredStatistics(call.attrs_as<BatchNormAttrs>())) return FollowRows(call);
  call.Mix(call.first(), call.first().axis());
}

}  // namespace lode::kernels
