// Where the examples of a batch go in lookups, losses and the layer norm.
#include "framework/op/batch_rule.h"
#include "ops/nn/args.h"

namespace lode::kernels {
namespace {

// The labels may be those of the whole batch, as they are for in-batch negatives.
void FollowScores(BatchCall& call, int class_axis) {
  FollowLeadingAxes(call, class_axis);
  const BatchOperand& scores = call.first();
  if (!scores.followed && scores.axis() < class_axis) call.Mix(scores, scores.axis());
}

}  // namespace

void FollowLookup(BatchCall& call) {
  BatchOperand& ids = *call.input("Ids");
  call.input("W")->has_examples() ? call.Mix(ids, ids.axis()) : call.Follow(ids, ids.axis());
}

void FollowCrossEntropy(BatchCall& call) { FollowScores(call, call.first().rank() - 1); }

void FollowSoftmaxWithCrossEntropy(BatchCall& call) {
  const int64_t classes = call.attrs_as<SoftmaxWithCrossEntropyAttrs>().axis;
  FollowScores(call, WrapAxis(classes, call.first().rank()));
}

void FollowSigmoidCrossEntropy(BatchCall& call) {
  if (!call.attrs_as<SigmoidCrossEntropyWithLogitsAttrs>().normalize) return FollowElements(call);
  call.Mix(call.first(), call.first().axis());
}

void FollowLayerNorm(BatchCall& call) {
  const int64_t first_normalised = call.attrs_as<LayerNormAttrs>().begin_norm_axis;
  FollowLeadingAxes(call, WrapAxis(first_normalised, call.first().rank()));
}

}  // namespace lode::kernels
