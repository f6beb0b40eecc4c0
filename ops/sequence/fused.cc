#include "framework/graph/translation.h"
#include "ops/sequence/args.h"

namespace lode::kernels {
namespace {

// The fused ops have the attributes of the plain ones, and all but two of their slots.
absl::Status EmitProjectedLayer(Translation& translation, const char* type) {
  OpDesc layer = translation.op();
  layer.type = type;
  layer.inputs["Input"] = {translation.Emit(
      "matmul_v2", {{"X", {translation.Input("X")}}, {"Y", {translation.Input("WeightX")}}})};
  layer.inputs["Weight"] = {translation.Input("WeightH")};
  for (const char* slot : {"X", "WeightX", "WeightH"}) layer.inputs.erase(slot);
  std::erase_if(layer.outputs,
                [](const auto& slot) { return slot.first != "Hidden" && slot.first != "Cell"; });
  translation.Emit(layer);
  return absl::OkStatus();
}

Attribute TextOr(const OpDesc& op, const char* name, const char* fallback) {
  const auto found = op.attrs.find(name);
  return found != op.attrs.end() ? found->second : Attribute(fallback);
}

}  // namespace

absl::Status TranslateFusionGru(Translation& translation) {
  return EmitProjectedLayer(translation, "gru");
}

absl::Status TranslateFusionLstm(Translation& translation) {
  return EmitProjectedLayer(translation, "lstm");
}

absl::Status TranslateFusedEmbeddingPool(Translation& translation) {
  const Attribute combiner = TextOr(translation.op(), "combiner", "sum");
  LODE_REQUIRE(combiner == Attribute("sum"), "attribute 'combiner' is '", combiner,
               "', but must be 'sum'");
  const std::string rows = translation.Emit(
      "lookup_table", {{"W", {translation.Input("W")}}, {"Ids", {translation.Input("Ids")}}},
      {{"padding_idx", translation.Integer("padding_idx", -1)}});
  const std::string sums =
      translation.Emit("sequence_pool", {{"X", {rows}}}, {{"pooltype", "SUM"}});
  translation.Emit("flatten2", {{"X", {sums}}}, {}, translation.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateFusionPoolConcat(Translation& translation) {
  SlotMap inputs = translation.op().inputs;
  for (std::string& x : inputs["X"]) {
    x = translation.Emit("sequence_pool", {{"X", {x}}},
                         {{"pooltype", TextOr(translation.op(), "pooltype", "SUM")}});
  }
  translation.Emit("concat", inputs, {{"axis", translation.Integer("axis", 1)}},
                   translation.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateFusionSequenceConv(Translation& translation) {
  const std::string sums = translation.Emit(
      "sequence_conv", {{"X", {translation.Input("X")}}, {"Filter", {translation.Input("Filter")}}},
      translation.op().attrs);
  const std::string biased =
      translation.Emit("elementwise_add", {{"X", {sums}}, {"Y", {translation.Input("Bias")}}});
  translation.Emit("relu", {{"X", {biased}}}, {}, translation.Output("Out"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
