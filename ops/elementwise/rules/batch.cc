// Where the examples of a batch go in elementwise arithmetic.
#include "framework/op/batch_rule.h"
#include "ops/elementwise/args.h"
#include "ops/elementwise/kernels/broadcast.h"

namespace lode::kernels {
namespace {

template <class Attrs>
int StartOfPair(const BatchCall& call, const BatchOperand& input) {
  return BroadcastStart(call.outputs[0][0].rank(), input.rank(), call.attrs_as<Attrs>().axis);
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

}  // namespace lode::kernels
