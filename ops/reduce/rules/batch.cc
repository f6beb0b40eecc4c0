// Where the examples of a batch go in the ops that work along an axis.
#include "framework/op/batch_rule.h"
#include "ops/reduce/args.h"

namespace lode::kernels {

void FollowReduce(BatchCall& call) {
  if (!call.IsFixed("dim")) return;
  const auto& attrs = call.attrs_as<ReduceAttrs>();
  const DType dtype = call.output().dtype;
  Mixing over_examples = Mixing::kOther;
  if (attrs.kind == ReduceKind::kReduceSum && (IsFloating(dtype) || dtype == DType::kInt64)) {
    over_examples = Mixing::kSum;
  }
  if (attrs.kind == ReduceKind::kReduceMean && IsFloating(dtype)) over_examples = Mixing::kMean;
  FollowReduction(call, attrs.reduce_all ? std::vector<int64_t>() : attrs.dim, attrs.keep_dim,
                  over_examples);
}

void FollowMean(BatchCall& call) {
  FollowReduction(call, {}, false, IsFloating(call.first().dtype) ? Mixing::kMean : Mixing::kOther);
}

void FollowPNorm(BatchCall& call) {
  const auto& attrs = call.attrs_as<PNormAttrs>();
  if (!attrs.asvector) FollowReduction(call, {attrs.axis}, attrs.keepdim);
}

void FollowLogsumexp(BatchCall& call) {
  const auto& attrs = call.attrs_as<LogsumexpAttrs>();
  if (!attrs.reduce_all) FollowReduction(call, attrs.axis, attrs.keepdim);
}

void FollowArgExtreme(BatchCall& call) {
  const auto& attrs = call.attrs_as<ArgExtremeAttrs>();
  if (call.IsFixed("axis") && !attrs.flatten) FollowReduction(call, {attrs.axis}, attrs.keepdims);
}

void FollowTopK(BatchCall& call) {
  FollowReduction(call, {call.attrs_as<TopKAttrs>().axis}, /*keep=*/true);
}

void FollowArgsort(BatchCall& call) { FollowAcross(call, {call.attrs_as<ArgsortAttrs>().axis}); }

void FollowSoftmax(BatchCall& call) { FollowAcross(call, {call.attrs_as<NormalizeAttrs>().axis}); }

void FollowCumprod(BatchCall& call) { FollowAcross(call, {call.attrs_as<CumprodAttrs>().dim}); }

void FollowCumsum(BatchCall& call) {
  const auto& attrs = call.attrs_as<CumsumAttrs>();
  if (call.IsFixed("axis") && !attrs.flatten) FollowAcross(call, {attrs.axis});
}

void FollowRunningExtreme(BatchCall& call) {
  FollowAcross(call, {call.attrs_as<RunningExtremeAttrs>().axis});
}

void FollowLogcumsumexp(BatchCall& call) {
  const auto& attrs = call.attrs_as<LogcumsumexpAttrs>();
  if (!attrs.flatten) FollowAcross(call, {attrs.axis});
}

void FollowMode(BatchCall& call) {
  const auto& attrs = call.attrs_as<ModeAttrs>();
  FollowReduction(call, {attrs.axis}, attrs.keepdim);
}

}  // namespace lode::kernels
