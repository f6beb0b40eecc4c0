#include "framework/op/batch_rule.h"
#include "ops/quantization/args.h"

namespace lode::kernels {
namespace {

void FollowScaledAlong(BatchCall& call, int64_t axis) {
  axis < 0 ? FollowAcross(call, {}) : FollowAcross(call, {axis});
}

}  // namespace

void FollowToLevels(BatchCall& call) {
  FollowScaledAlong(call, call.attrs_as<ToLevelsAttrs>().axis);
}

void FollowFromLevels(BatchCall& call) {
  FollowScaledAlong(call, call.attrs_as<FromLevelsAttrs>().axis);
}

}  // namespace lode::kernels
