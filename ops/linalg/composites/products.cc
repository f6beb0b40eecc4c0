// The older spellings of a matrix product, and the composites addmm, dot and mv.
#include <string>
#include <vector>

#include "framework/graph/translation.h"
#include "ops/linalg/args.h"

namespace lode::kernels {
namespace {

// Joins the axes from `first` on into one, unless they are known to be one already.
std::string JoinAxesFrom(Translation& translation, const std::string& variable, int64_t first) {
  const Operand* type = translation.TypeOf(variable);
  if (type != nullptr && type->rank() == first + 1) return variable;
  return translation.Emit("flatten_contiguous_range", {{"X", {variable}}},
                          {{"start_axis", first}, {"stop_axis", -1}});
}

std::string EmitSizes(Translation& translation, const std::string& variable, int64_t first,
                      int64_t last) {
  using Numbers = std::vector<int64_t>;
  return translation.Emit(
      "slice", {{"Input", {translation.Emit("shape", {{"Input", {variable}}})}}},
      {{"axes", Numbers{0}}, {"starts", Numbers{first}}, {"ends", Numbers{last}}});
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

// As in BLAS, a Beta of 0 leaves the addend out, even if that holds NaN.
void EmitProductPlus(Translation& t, const std::string& addend) {
  const bool adds = t.Real("Beta", 1) != 0;
  const std::string product =
      t.Emit("scale", {{"X", {t.Emit("matmul_v2", XAndY(t.Input("X"), t.Input("Y")))}}},
             {{"scale", t.Real("Alpha", 1)}}, adds ? "" : t.Output("Out"));
  if (!adds) return;
  const std::string scaled = t.Emit("scale", {{"X", {addend}}}, {{"scale", t.Real("Beta", 1)}});
  t.Emit("elementwise_add", XAndY(product, scaled), {}, t.Output("Out"));
}

}  // namespace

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

absl::Status TranslateAddmm(Translation& t) {
  EmitProductPlus(t, t.Input("Input"));
  return absl::OkStatus();
}

absl::Status TranslateBaddbmm(Translation& t) {
  const std::string input = t.Input("Input");
  const Operand* type = t.TypeOf(input);
  EmitProductPlus(t,
                  type != nullptr && type->rank() == 2
                      ? t.Emit("unsqueeze2", {{"X", {input}}}, {{"axes", std::vector<int32_t>{1}}})
                      : input);
  return absl::OkStatus();
}

absl::Status TranslateDot(Translation& t) {
  const std::string products = t.Emit("elementwise_mul", XAndY(t.Input("X"), t.Input("Y")));
  t.Emit("reduce_sum", {{"X", {products}}}, {{"dim", std::vector<int32_t>{-1}}}, t.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateMv(Translation& t) {
  t.Emit("matmul_v2", XAndY(t.Input("X"), t.Input("Vec")), {}, t.Output("Out"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
