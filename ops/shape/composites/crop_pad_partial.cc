#include <numeric>

#include "ops/elementwise/composites/expr.h"
#include "ops/shape/args.h"

namespace lode::kernels {

absl::Status TranslateOldCrop(Translation& t) {
  SlotMap bounds;
  if (const auto offsets = Expr::OptionalInput(t, "Offsets")) bounds["Offsets"] = {offsets->name()};
  if (const auto y = Expr::OptionalInput(t, "Y"))
    bounds["Shape"] = {y->Into("shape", "Input", {}).name()};
  return Expr::Input(t, "X")
      .Into("crop_tensor", "X", bounds,
            {{"shape", t.Integers("shape")}, {"offsets", t.Integers("offsets")}})
      .WriteTo("Out");
}

absl::Status TranslatePadConstantLike(Translation& t) {
  const Expr x = Expr::Input(t, "X");
  const Expr y = Expr::Input(t, "Y");
  const int rank = y.rank();
  LODE_REQUIRE(x.rank() == rank, "X has rank ", x.rank(), ", but Y has rank ", rank);
  Expr::Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  SlotMap inputs = {{"ValueTensor", {y.name()}}};
  for (int axis = 0; axis < rank; ++axis) inputs["EndsTensorList"].push_back(y.Size(axis).name());
  return x.Then("fill_any_like", {{"value", t.Real("pad_value", 0)}, {"dtype", y.dtype()}})
      .Into("set_value", "Input", inputs,
            {{"axes", axes}, {"starts", Expr::Ints(rank, 0)}, {"steps", Expr::Ints(rank, 1)}})
      .WriteTo("Out");
}

absl::Status TranslatePartial(Translation& t) {
  const int64_t start = t.Integer("start_index", 0);
  const int64_t length = t.Integer("length", -1);
  LODE_REQUIRE(start >= INT32_MIN && start <= INT32_MAX && length <= INT32_MAX, "start_index is ",
               start, " and length ", length, ", but both must fit int32");
  std::vector<Expr> parts;
  for (const Expr& x : Expr::Inputs(t, "X")) {
    if (const Operand* type = x.type()) LODE_RETURN_IF_ERROR(CheckRank("X", *type, 2));
    const Expr rest = x.Slice(1, start, INT32_MAX);
    // Unlike a slice, a crop fails if the columns run out.
    parts.push_back(length < 0 ? rest
                               : rest.Then("crop_tensor", {{"shape", Expr::Ints{-1, length}},
                                                           {"offsets", Expr::Ints{0, 0}}}));
  }
  const bool sums = t.op().type == "partial_sum";
  return Expr::OfList(sums ? "sum" : "concat", parts, {{"axis", 1}}).WriteTo("Out");
}

}  // namespace lode::kernels
