#include <string>
#include <vector>

#include "absl/strings/strip.h"
#include "framework/graph/translation.h"
#include "ops/paddle/args.h"
#include "ops/paddle/composites/chain.h"
#include "ops/paddle/composites/heads.h"

namespace lode::kernels {
namespace {

using AxisList = std::vector<int32_t>;

// The op that the rest was fused into.
OpDesc Unfused(const Translation& t) {
  OpDesc op = t.op();
  op.type = std::string(absl::StripPrefix(t.op().type, "fused_"));
  op.inputs.erase("ResidualData");
  return op;
}

// Convolutions and fc add their ResidualData only if an attribute says so.
std::vector<std::string> SwitchedResidual(Translation& t) {
  if (t.Integer("fuse_residual_connection", 0) == 0) return {};
  return {t.Input("ResidualData")};
}

// The input of a product, after the reshape and the transposition that are fused into it.
std::string ArrangedFactor(Translation& t, const std::string& slot) {
  std::string x = t.Input(slot);
  const std::vector<int64_t> shape = t.Integers("fused_reshape_" + slot);
  const std::vector<int64_t> order = t.Integers("fused_transpose_" + slot);
  if (!shape.empty()) x = t.Emit("reshape2", {{"X", {x}}}, {{"shape", shape}});
  return order.empty() ? x : t.Emit("transpose2", {{"X", {x}}}, {{"axis", order}});
}

}  // namespace

absl::Status TranslateFusedConv(Translation& t) {
  OpDesc conv = Unfused(t);
  std::vector<std::string> bias;
  if (conv.type == "conv3d") {  // Itself an alias, which takes neither a bias nor fused work.
    bias = t.Inputs("Bias");
    conv.inputs.erase("Bias");
    std::erase_if(conv.attrs, [](const auto& attr) { return attr.first.starts_with("fuse_"); });
  }
  return PlainChain(t, conv, "Output")
      .Add(bias, t.Text("data_format").ends_with('C') ? -1 : 1)
      .Add(SwitchedResidual(t))
      .PostOps()
      .Finish("Output");
}

absl::Status TranslateFusedBatchNorm(Translation& t) {
  return PlainChain(t, Unfused(t), "Y").Then("relu").Finish("Y");
}

absl::Status TranslateFusedElementwise(Translation& t) {
  return PlainChain(t, Unfused(t)).PostOps().Finish();
}

absl::Status TranslateFusedTranspose(Translation& t) {
  std::string x = t.Input("X");
  if (const std::vector<int64_t> axes = t.Integers("fused_squeeze2_axes"); !axes.empty()) {
    x = t.Emit("squeeze2", {{"X", {x}}}, {{"axes", axes}});
  }
  return PlainChain(t, {"transpose2", {{"X", {x}}}, {}, t.op().attrs}).PostOps().Finish();
}

absl::Status TranslateFusedMatmul(Translation& t) {
  // A fused_matmul that was once a matmul still has that op's attributes, which Paddle passes over.
  const bool old = t.op().type == "matmul";
  if (t.Integer("head_number", 1) != 1) return TranslateMatmulOfHeads(t);
  const OpDesc product = {"matmul_v2",
                          {{"X", {ArrangedFactor(t, "X")}}, {"Y", {ArrangedFactor(t, "Y")}}},
                          {},
                          {{"trans_x", t.Integer(old ? "transpose_X" : "trans_x", 0) != 0},
                           {"trans_y", t.Integer(old ? "transpose_Y" : "trans_y", 0) != 0}}};
  return PlainChain(t, product)
      .Scale(t.Real(t.op().type == "fused_matmul" ? "matmul_alpha" : "alpha", 1))
      .Add(t.Inputs("ResidualData"))
      .PostOps()
      .ThenWith("transpose2", "axis", "fused_transpose_Out")
      .ThenWith("reshape2", "shape", "fused_reshape_Out")
      .Finish();
}

absl::Status TranslateFc(Translation& t) {
  const std::string activation = t.Text("activation_type");
  LODE_REQUIRE(activation.empty() || activation == "relu", "attribute 'activation_type' is '",
               activation, "', but must be 'relu' or empty");
  std::string weight = t.Input("W");
  if (t.Integer("padding_weights", 0) != 0) {
    constexpr int kPadding = 4;  // Spare rows and columns that Paddle's fusion adds.
    weight = t.Emit("slice", {{"Input", {weight}}},
                    {{"axes", AxisList{0, 1}},
                     {"starts", AxisList{0, 0}},
                     {"ends", AxisList{-kPadding, -kPadding}}});
  }
  PlainChain chain(t, {"mul",
                       {{"X", {t.Input("Input")}}, {"Y", {weight}}},
                       {},
                       {{"x_num_col_dims", t.Integer("in_num_col_dims", 1)}}});
  chain.Add(t.Inputs("Bias")).Add(SwitchedResidual(t));
  if (!activation.empty()) chain.Then("relu");
  return chain.PostOps().Finish();
}

absl::Status TranslateRepeatedFcRelu(Translation& t) {
  const std::vector<std::string> weights = t.Inputs("W");
  const std::vector<std::string> biases = t.Inputs("Bias");
  LODE_REQUIRE(!weights.empty() && biases.size() == weights.size(), "it has ", weights.size(),
               " of W and ", biases.size(), " of Bias, but needs one of each for each layer");
  std::string x = t.Input("X");
  for (size_t i = 0; i < weights.size(); ++i) {
    x = t.Emit("fc", {{"Input", {x}}, {"W", {weights[i]}}, {"Bias", {biases[i]}}},
               {{"activation_type", "relu"}}, i + 1 == weights.size() ? t.Output("Out") : "");
  }
  return absl::OkStatus();
}

absl::Status TranslateSquaredMatSub(Translation& t) {
  const auto square = [&](const char* slot) { return t.Emit("square", {{"X", {t.Input(slot)}}}); };
  const std::string of_squares = t.Emit("matmul_v2", {{"X", {square("X")}}, {"Y", {square("Y")}}});
  return PlainChain(t, {"matmul_v2", {{"X", {t.Input("X")}}, {"Y", {t.Input("Y")}}}})
      .Then("square")
      .Then("elementwise_sub", {}, {{"Y", {of_squares}}})
      .Scale(t.Real("scalar", 1))
      .Finish();
}

absl::Status TranslateSelfAttention(Translation& t) {
  const AttrMap swap_steps_and_heads = {{"axis", AxisList{0, 2, 1, 3}}};
  const auto part = [&](int index) {
    const std::string rows = t.Emit("slice", {{"Input", {t.Input("X")}}},
                                    {{"axes", AxisList{2}},
                                     {"starts", AxisList{index}},
                                     {"ends", AxisList{index + 1}},
                                     {"decrease_axis", AxisList{2}}});
    return t.Emit("transpose2", {{"X", {rows}}}, swap_steps_and_heads);
  };
  const std::string values = part(2);
  return PlainChain(t, {"matmul_v2", {{"X", {part(0)}}, {"Y", {part(1)}}}, {}, {{"trans_y", true}}})
      .Scale(t.Real("alpha", 1))
      .Then("softmax")
      .Then("matmul_v2", {}, {{"Y", {values}}})
      .Then("transpose2", swap_steps_and_heads)
      .Finish();
}

}  // namespace lode::kernels
