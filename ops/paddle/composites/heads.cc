#include "ops/paddle/composites/heads.h"

#include <numeric>
#include <utility>

#include <algorithm>
#include "framework/base/status.h"
#include "ops/elementwise/composites/expr.h"

namespace lode::kernels {
namespace {

// Swaps an axis, which is counted from the end, with the next.
Expr SwappedWithNext(const Expr& x, int rank, int axis) {
  Expr::Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank + axis], order[rank + axis + 1]);
  return x.Transpose(order);
}

}  // namespace

absl::Status TranslateMatmulOfHeads(Translation& t) {
  const int64_t count = t.Integer("head_number", 1);
  LODE_REQUIRE(count > 0 && count <= INT32_MAX, "head_number is ", count, ", but must be positive");
  for (const auto& [name, value] : t.op().attrs) {
    const bool fuses = name.starts_with("fused_")
                           ? !value.ints.empty()
                           : name == "fuse_activation" && !t.Text(name).empty();
    LODE_REQUIRE(!fuses, "Lode does not implement '", name, "' together with head_number");
  }
  LODE_REQUIRE(t.op().type == "matmul" && t.Inputs("ResidualData").empty(),
               "Lode implements head_number only for a plain matmul");
  Expr x = Expr::Input(t, "X");
  Expr y = Expr::Input(t, "Y");
  const int x_rank = x.rank();
  const int y_rank = y.rank();
  LODE_REQUIRE(x_rank >= 2 && y_rank >= 2, "X and Y have ranks ", x_rank, " and ", y_rank,
               ", but with head_number both need at least 2");
  if (t.Integer("transpose_X", 0) != 0) x = SwappedWithNext(x, x_rank, -2);
  if (t.Integer("transpose_Y", 0) != 0) y = SwappedWithNext(y, y_rank, -2);

  const Expr heads = Expr::Constant(t, DType::kInt32, static_cast<double>(count), {1});
  const Expr depth = x.Size(-1) / heads;
  // One of these is the number of heads, and the other is 1. Only the run can tell which.
  const Expr row_parts = y.Size(-2) / depth;
  const Expr column_parts = heads - row_parts + 1;
  x = SwappedWithNext(x.ReshapeTo({x.Sizes(0, -1), heads, depth}), x_rank + 1, -3);
  y = y.ReshapeTo({y.Sizes(0, -2), row_parts, depth, column_parts, y.Size(-1) / column_parts});
  y = SwappedWithNext(y, y_rank + 2, -3).Flatten(-4, -3);
  const Expr products = SwappedWithNext(x.With("matmul_v2", y), std::max(x_rank, y_rank) + 1, -3);
  return (products.Flatten(-2) * t.Real("alpha", 1)).WriteTo("Out");
}

}  // namespace lode::kernels
