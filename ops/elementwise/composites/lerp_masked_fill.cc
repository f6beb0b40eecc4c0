#include "framework/graph/translation.h"
#include "ops/elementwise/args.h"

namespace lode::kernels {
namespace {

// `variable`, broadcast to the shape of `like`.
std::string EmitExpandedAs(Translation& t, const std::string& variable, const std::string& like) {
  const Operand* from = t.TypeOf(variable);
  const Operand* to = t.TypeOf(like);
  if (to == nullptr) return t.Emit("expand_as_v2", XAndY(variable, like));
  if (from != nullptr && to->shape.known() && from->shape == to->shape) return variable;
  const std::vector<int64_t> sizes(to->shape.begin(), to->shape.end());
  return t.Emit("expand_as_v2", XAndY(variable, like), {{"target_shape", sizes}});
}

// Whether broadcasting with `other` adds an axis to `shape`, or stretches one.
bool Stretches(const Shape& other, const Shape& shape) {
  if (other.rank() > shape.rank()) return true;
  for (int back = 1; back <= other.rank(); ++back) {
    if (shape[shape.rank() - back] == 1 && other[other.rank() - back] != 1) return true;
  }
  return false;
}

}  // namespace

absl::Status TranslateMaskedFill(Translation& t) {
  std::string x = t.Input("X");
  std::string mask = t.Input("Mask");
  const Operand* x_type = t.TypeOf(x);
  const Operand* mask_type = t.TypeOf(mask);
  if (mask_type != nullptr && mask_type->dtype != DType::kBool)
    mask = t.Emit("cast", {{"X", {mask}}},
                  {{"in_dtype", mask_type->dtype}, {"out_dtype", DType::kBool}});
  std::string kept = t.Emit("logical_not", {{"X", {mask}}});
  if (x_type != nullptr && mask_type != nullptr && Stretches(mask_type->shape, x_type->shape)) {
    kept = t.Emit("logical_or",
                  XAndY(kept, t.Emit("fill_any_like", {{"X", {x}}}, {{"dtype", DType::kBool}})));
    x = EmitExpandedAs(t, x, kept);
  }
  // X is the first choice, as the result has that one's LoD.
  const SlotMap inputs = {{"Condition", {EmitExpandedAs(t, kept, x)}},
                          {"X", {x}},
                          {"Y", {EmitExpandedAs(t, t.Input("Value"), x)}}};
  t.Emit("where", inputs, {}, t.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateLerp(Translation& t) {
  const std::string gap = t.Emit("elementwise_sub", XAndY(t.Input("Y"), t.Input("X")));
  const std::string step = t.Emit("elementwise_mul", XAndY(gap, t.Input("Weight")));
  t.Emit("elementwise_add", XAndY(step, t.Input("X")), {}, t.Output("Out"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
