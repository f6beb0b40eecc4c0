#include "ops/creation/args.h"
#include "ops/elementwise/composites/expr.h"

namespace lode::kernels {

absl::Status TranslateLogspace(Translation& t) {
  const std::optional<DType> dtype =
      DTypeFromNumber(t.Integer("dtype", static_cast<int>(DType::kFloat32)));
  LODE_REQUIRE(dtype.has_value(), "attribute 'dtype' is not a dtype that Lode has");
  // As in Paddle, the three numbers take the result's dtype first.
  const auto wide = [&](const char* slot) {
    return Expr::Input(t, slot).Cast(*dtype).Cast(DType::kFloat64);
  };
  const Expr exponents = wide("Start").Into(
      "linspace", "Start", {{"Stop", {wide("Stop").name()}}, {"Num", {t.Input("Num")}}},
      {{"dtype", DType::kFloat64}});
  return wide("Base").Reshape({1}).With("elementwise_pow", exponents).Cast(*dtype).WriteTo("Out");
}

absl::Status TranslateBernoulli(Translation& t) {
  const Expr x = Expr::Input(t, "X");
  const Expr draws =
      x.Into("shape", "Input", {})
          .Into("uniform_random", "ShapeTensor", {},
                {{"shape", Expr::Ints{}}, {"dtype", x.dtype()}, {"min", 0.0}, {"max", 1.0}});
  return x.With("greater_than", draws).Cast(x.dtype()).WriteTo("Out");
}

}  // namespace lode::kernels
