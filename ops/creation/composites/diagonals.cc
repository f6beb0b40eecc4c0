#include "ops/creation/args.h"
#include "ops/elementwise/composites/expr.h"

namespace lode::kernels {

absl::Status TranslateOldDiag(Translation& t) {
  return Expr::Input(t, "Diagonal").Flatten(0).Then("diag_v2").WriteTo("Out");
}

absl::Status TranslateTrace(Translation& t) {
  const Expr x = Expr::Input(t, "Input");
  const Expr sums = x.Into("diagonal", "Input", {}, t.op().attrs).Sum({-1});
  return sums.Cast(x.dtype()).WriteTo("Out");  // A sum of int32 is int64.
}

}  // namespace lode::kernels
