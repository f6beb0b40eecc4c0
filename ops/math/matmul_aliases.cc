// The older spellings of a matrix product.
#include <string>
#include <vector>

#include "framework/graph/translation.h"
#include "ops/math/args.h"

namespace lode::kernels {
namespace {

// Joins the axes from `first` on into one, unless they are known to be one already.
std::string JoinAxesFrom(Translation& translation, const std::string& variable, int64_t first) {
  const Operand* type = translation.TypeOf(variable);
  if (type != nullptr && type->rank() == first + 1) return variable;
  return translation.Emit("flatten_contiguous_range", {{"X", {variable}}},
                          {{"start_axis", first}, {"stop_axis", -1}});
}

// The entries [begin, end) of a vector, or such a range along each of a tensor's first axes.
std::string EmitSlice(Translation& translation, const std::string& variable,
                      const std::vector<int64_t>& begin, const std::vector<int64_t>& end) {
  std::vector<int64_t> axes;
  while (axes.size() < begin.size()) axes.push_back(std::ssize(axes));
  return translation.Emit("slice", {{"Input", {variable}}},
                          {{"axes", axes}, {"starts", begin}, {"ends", end}});
}

std::string EmitSizes(Translation& translation, const std::string& variable, int64_t first,
                      int64_t last) {
  return EmitSlice(translation, translation.Emit("shape", {{"Input", {variable}}}), {first},
                   {last});
}

// Reads the attribute that says how many axes of `variable` number its rows.
absl::StatusOr<int64_t> RowAxes(Translation& translation, const char* attr,
                                const std::string& variable) {
  const int64_t axes = translation.Integer(attr, 1);
  const Operand* type = translation.TypeOf(variable);
  const int rank = type != nullptr ? type->rank() : Shape::kMaxRank;
  LODE_REQUIRE(axes >= 1 && axes < rank, attr, " is ", axes,
               ", but must be at least 1 and less than the rank of '", variable, "', ", rank);
  return axes;
}

}  // namespace

absl::Status TranslateMatmul(Translation& translation) {
  LODE_REQUIRE(translation.Integer("head_number", 1) == 1,
               "Lode implements attribute 'head_number' only as 1");
  const auto alpha = static_cast<float>(translation.Real("alpha", 1));
  const std::string out = translation.Output("Out");
  const std::string product = translation.Emit(
      "matmul_v2", {{"X", {translation.Input("X")}}, {"Y", {translation.Input("Y")}}},
      {{"trans_x", translation.Integer("transpose_X", 0) != 0},
       {"trans_y", translation.Integer("transpose_Y", 0) != 0}},
      alpha == 1 ? out : "");
  if (alpha != 1) translation.Emit("scale", {{"X", {product}}}, {{"scale", alpha}}, out);
  return absl::OkStatus();
}

absl::Status TranslateBmm(Translation& translation) {
  SlotMap inputs;
  for (const char* slot : {"X", "Y"}) {
    inputs[slot] = {translation.Input(slot)};
    const Operand* type = translation.TypeOf(inputs[slot][0]);
    if (type != nullptr) LODE_RETURN_IF_ERROR(CheckRank(slot, *type, 3));
  }
  translation.Emit("matmul_v2", inputs, {}, translation.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateMul(Translation& translation) {
  const std::string x = translation.Input("X");
  const std::string y = translation.Input("Y");
  const std::string out = translation.Output("Out");
  LODE_ASSIGN_OR_RETURN(const int64_t x_axes, RowAxes(translation, "x_num_col_dims", x));
  LODE_ASSIGN_OR_RETURN(const int64_t y_axes, RowAxes(translation, "y_num_col_dims", y));
  std::string matrix = JoinAxesFrom(translation, y, y_axes);
  const bool columns_joined = matrix != y;
  if (y_axes > 1) {
    matrix = translation.Emit("flatten_contiguous_range", {{"X", {matrix}}},
                              {{"start_axis", 0}, {"stop_axis", y_axes - 1}});
  }
  const std::string product = translation.Emit(
      "matmul_v2", {{"X", {JoinAxesFrom(translation, x, x_axes)}}, {"Y", {matrix}}}, {},
      columns_joined ? "" : out);
  if (!columns_joined) return absl::OkStatus();
  const std::string shape =
      translation.Emit("concat",
                       {{"X",
                         {EmitSizes(translation, x, 0, x_axes),
                          EmitSizes(translation, y, y_axes, Shape::kMaxRank)}}},
                       {{"axis", 0}});
  translation.Emit("reshape2", {{"X", {product}}, {"Shape", {shape}}},
                   {{"shape", std::vector<int32_t>()}}, out);
  return absl::OkStatus();
}

absl::Status TranslateFc(Translation& translation) {
  const OpDesc& op = translation.op();
  const auto activation = op.attrs.find("activation_type");
  const bool relu = activation != op.attrs.end() && activation->second != Attribute("");
  LODE_REQUIRE(!relu || activation->second == Attribute("relu"), "attribute 'activation_type' is '",
               activation->second, "', but must be 'relu' or empty");
  const auto bias = op.inputs.find("Bias");
  const bool biased = bias != op.inputs.end() && !bias->second.empty();

  const std::string x = translation.Input("Input");
  const std::string out = translation.Output("Out");
  LODE_ASSIGN_OR_RETURN(const int64_t x_axes, RowAxes(translation, "in_num_col_dims", x));
  std::string weight = translation.Input("W");
  if (translation.Integer("padding_weights", 0) != 0) {
    constexpr int64_t kPadding = 4;  // Spare rows and columns that Paddle's fusion adds.
    weight = EmitSlice(translation, weight, {0, 0}, {-kPadding, -kPadding});
  }
  std::string result = translation.Emit(
      "matmul_v2", {{"X", {JoinAxesFrom(translation, x, x_axes)}}, {"Y", {weight}}}, {},
      biased || relu ? "" : out);
  if (biased) {
    result = translation.Emit("elementwise_add", {{"X", {result}}, {"Y", bias->second}}, {},
                              relu ? "" : out);
  }
  if (relu) translation.Emit("relu", {{"X", {result}}}, {}, out);
  return absl::OkStatus();
}

}  // namespace lode::kernels
