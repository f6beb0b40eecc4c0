// Composites of several products.
#include <algorithm>
#include <numeric>

#include "ops/elementwise/composites/expr.h"
#include "ops/linalg/args.h"

namespace lode::kernels {
namespace {

Expr MatrixProduct(const Expr& x, const Expr& y) { return x.With("matmul_v2", y); }

}  // namespace

absl::Status TranslateMatrixPower(Translation& t) {
  Expr square = Expr::Input(t, "X");
  if (const Operand* x = square.type()) {
    LODE_REQUIRE(x->rank() >= 2 && Compatible(x->shape[x->rank() - 2], x->shape.back()),
                 "X has shape ", x->shape, ", but its last two axes must hold square matrices");
  }
  const int64_t n = t.Integer("n", 1);
  if (n == 0)
    return square.Filled(1).Then("tril_triu").Then("tril_triu", {{"lower", false}}).WriteTo("Out");
  if (n < 0) square = square.Into("inverse", "Input", {}, {}, "Output");
  std::optional<Expr> power;
  for (int64_t rest = n; rest != 0; rest /= 2) {
    if (rest != n) square = MatrixProduct(square, square);
    if (rest % 2 != 0) power = power ? MatrixProduct(*power, square) : square;
  }
  return power.value_or(square).WriteTo("Out");
}

absl::Status TranslateMultiDot(Translation& t) {
  std::vector<Expr> factors = Expr::Inputs(t, "X");
  for (size_t i = 0; i < factors.size(); ++i) {
    const int rank = factors[i].rank();
    LODE_REQUIRE(rank == 2 || (rank == 1 && (i == 0 || i + 1 == factors.size())), "factor ", i,
                 " has rank ", rank, ", but must be a matrix, or at either end a vector");
  }
  // From a vector's end, every product is with a vector.
  const bool from_right = factors.back().rank() < factors.front().rank();
  if (from_right) std::reverse(factors.begin(), factors.end());
  Expr product = factors[0];
  for (size_t i = 1; i < factors.size(); ++i)
    product = from_right ? MatrixProduct(factors[i], product) : MatrixProduct(product, factors[i]);
  return product.WriteTo("Out");
}

// Each axis of X is followed by the same axis of Y, and the two are then joined.
absl::Status TranslateKron(Translation& t) {
  const Expr x = Expr::Input(t, "X");
  const Expr y = Expr::Input(t, "Y");
  const int shared = std::min(x.rank(), y.rank());
  const auto spread = [&](const Expr& factor, int side) {
    Expr::Ints axes;
    for (int i = 0; i < shared; ++i) axes.push_back(factor.rank() - shared + 2 * i + side);
    return factor.Unsqueeze(axes);
  };
  const int leading = std::max(x.rank(), y.rank()) - shared;
  LODE_REQUIRE(leading + 2 * shared <= Shape::kMaxRank, "X has rank ", x.rank(), " and Y rank ",
               y.rank(), ", but together they may have at most ", Shape::kMaxRank, " axes");
  Expr product = spread(x, 1) * spread(y, 0);
  for (int axis = leading; axis < leading + shared; ++axis)
    product = product.Flatten(axis, axis + 1);
  return product.WriteTo("Out");
}

absl::Status TranslateBilinear(Translation& t) {
  const Expr products = Expr::Input(t, "X").Into("einsum", "Operands",
                                                 {{"Operands", {t.Input("Weight"), t.Input("Y")}}},
                                                 {{"equation", "bi,kij,bj->bk"}});
  const std::optional<Expr> bias = Expr::OptionalInput(t, "Bias");
  return (bias ? products + *bias : products).WriteTo("Out");
}

absl::Status TranslateSpectralNorm(Translation& t) {
  constexpr int64_t kMaxIterations = 1000;  // Each is a few ops of the plan.
  const Expr weight = Expr::Input(t, "Weight");
  const int64_t iterations = t.Integer("power_iters", 1);
  LODE_REQUIRE(iterations >= 0 && iterations <= kMaxIterations, "power_iters is ", iterations,
               ", but must be from 0 to ", kMaxIterations);
  LODE_REQUIRE(weight.rank() >= 2, "Weight has rank ", weight.rank(), ", but needs at least 2");
  LODE_ASSIGN_OR_RETURN(const int dim, CheckAxis(t.Integer("dim", 0), weight.rank()));
  Expr::Ints order(weight.rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + dim, order.begin() + dim + 1);
  const Expr matrix = (dim == 0 ? weight : weight.Transpose(order)).Flatten(1);
  const auto unit = [&](const Expr& x) { return x / (x.Then("p_norm") + t.Real("eps", 1e-12)); };
  Expr u = Expr::Input(t, "U").Flatten(0);
  Expr v = Expr::Input(t, "V").Flatten(0);
  for (int64_t i = 0; i < iterations; ++i) {
    v = unit(MatrixProduct(u, matrix));
    u = unit(MatrixProduct(matrix, v));
  }
  return (weight / MatrixProduct(u, MatrixProduct(matrix, v))).WriteTo("Out");
}

}  // namespace lode::kernels
