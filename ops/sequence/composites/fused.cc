#include <utility>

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

}  // namespace

absl::Status TranslateFusionGru(Translation& translation) {
  return EmitProjectedLayer(translation, "gru");
}

absl::Status TranslateFusionLstm(Translation& translation) {
  return EmitProjectedLayer(translation, "lstm");
}

absl::Status TranslateFusedEmbeddingPool(Translation& translation) {
  const std::string rows = translation.Emit(
      "lookup_table", {{"W", {translation.Input("W")}}, {"Ids", {translation.Input("Ids")}}},
      {{"padding_idx", translation.Integer("padding_idx", -1)}});
  const std::string sums =
      translation.Emit("sequence_pool", {{"X", {rows}}}, {{"pooltype", "SUM"}});
  translation.Emit("flatten2", {{"X", {sums}}}, {}, translation.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateFusionPoolConcat(Translation& translation) {
  std::vector<std::string> parts = translation.Inputs("X");
  for (std::string& x : parts) {
    x = translation.Emit("sequence_pool", {{"X", {x}}},
                         {{"pooltype", translation.Text("pooltype", "SUM")}});
    if (translation.op().type != "fusion_seqpool_cvm_concat") continue;
    const std::string pooled = std::exchange(x, translation.Temporary());
    translation.Emit({"cvm",
                      {{"X", {pooled}}, {"CVM", {translation.Input("CVM")}}},
                      {{"Y", {x}}},
                      translation.op().attrs});
  }
  translation.Emit("concat", {{"X", parts}}, {{"axis", translation.Integer("axis", 1)}},
                   translation.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateFusionExpandConcatFc(Translation& translation) {
  std::vector<std::string> parts = translation.Inputs("X");
  for (size_t i = 1; i < parts.size(); ++i) {
    parts[i] = translation.Emit("sequence_expand_as", {{"X", {parts[i]}}, {"Y", {parts[0]}}});
  }
  const std::string activation = translation.Text("fc_activation", "identity");
  translation.Emit("fc",
                   {{"Input", {translation.Emit("concat", {{"X", parts}}, {{"axis", 1}})}},
                    {"W", {translation.Input("FCWeight")}},
                    {"Bias", translation.Inputs("FCBias")}},
                   {{"fuse_activation", activation == "identity" ? "" : activation}},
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
