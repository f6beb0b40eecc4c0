// Where the examples of a batch go in arithmetic, reductions and products.
#include "framework/op/batch_rule.h"
#include "ops/math/args.h"
#include "ops/math/broadcast.h"

namespace lode::kernels {
namespace {

template <class Attrs>
int StartOfPair(const BatchCall& call, const BatchOperand& input) {
  return BroadcastStart(call.outputs[0][0].rank(), input.rank(), call.attrs_as<Attrs>().axis);
}

constexpr int kContracted = -2;

// The axis of the product at which one factor has its examples.
int AxisInProduct(const BatchOperand& factor, const BatchOperand& other, bool is_left,
                  bool transposed, int out_rank) {
  const int from_end = factor.rank() - factor.axis();
  if (from_end > 2) return out_rank - from_end + (other.rank() == 1 ? 1 : 0);
  if (factor.rank() == 1 || (from_end == 1) == (is_left != transposed)) return kContracted;
  return out_rank - (is_left && other.rank() > 1 ? 2 : 1);
}

}  // namespace

void FollowBinary(BatchCall& call) {
  BatchOperand& x = *call.input("X");
  BatchOperand& y = *call.input("Y");
  // A multiple of a count, such as examples times steps, is a count too.
  BatchOperand& count = x.layout.counts != 0 ? x : y;
  if (call.def.type == "elementwise_mul" && count.layout.counts != 0 &&
      !(&count == &x ? y : x).layout.varies() && call.output().shape.numel() == 1) {
    return call.FollowCounts(count, 1);
  }
  FollowBroadcast(call, StartOfPair<BinaryAttrs>);
}

void FollowCompare(BatchCall& call) { FollowBroadcast(call, StartOfPair<CompareAttrs>); }

void FollowScale(BatchCall& call) {
  const auto& attrs = call.attrs_as<ScaleAttrs>();
  BatchOperand& x = call.first();
  const bool multiplies = call.IsFixed("scale") && attrs.bias == 0 && attrs.scale >= 1;
  if (x.layout.counts != 0 && multiplies) return call.FollowCounts(x, x.layout.counts);
  FollowElements(call);
}

void FollowCast(BatchCall& call) {
  BatchOperand& x = call.first();
  const DType dtype = call.attrs_as<CastAttrs>().out_dtype;
  const bool is_index = dtype == DType::kInt32 || dtype == DType::kInt64;
  if (x.layout.counts != 0 && is_index) return call.FollowCounts(x, x.layout.counts);
  FollowElements(call);
}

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

void FollowMatmul(BatchCall& call) {
  const auto [trans_x, trans_y] = call.attrs_as<MatmulAttrs>();
  BatchOperand& x = *call.input("X");
  BatchOperand& y = *call.input("Y");
  if (!x.has_examples() && !y.has_examples()) return;
  const int rank = call.output().rank();
  const int of_x = x.has_examples() ? AxisInProduct(x, y, true, trans_x, rank) : kNoAxis;
  const int of_y = y.has_examples() ? AxisInProduct(y, x, false, trans_y, rank) : kNoAxis;
  if (of_x == kContracted && of_y == kContracted && IsFloating(x.dtype)) {
    call.mixing = Mixing::kSum;
    x.followed = y.followed = true;
  }
  if (of_x == kContracted || of_y == kContracted) return;
  const BatchOperand& leader = x.has_examples() ? x : y;
  const BatchOperand& other = x.has_examples() ? y : x;
  const int axis = x.has_examples() ? of_x : of_y;
  // Where the examples are whole matrices, the other factor has a matrix for each or one for all.
  const int from_end = leader.rank() - leader.axis();
  const bool agrees = other.has_examples()
                          ? of_x == of_y
                          : from_end <= 2 || other.Broadcasts(other.rank() - from_end);
  if (!agrees) return call.Mix(leader, axis);
  call.Follow(x, axis);
  call.Follow(y, axis);
}

}  // namespace lode::kernels
