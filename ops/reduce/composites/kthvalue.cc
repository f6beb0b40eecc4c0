#include "ops/elementwise/composites/expr.h"
#include "ops/reduce/args.h"

namespace lode::kernels {

absl::Status TranslateKthvalue(Translation& t) {
  const Expr x = Expr::Input(t, "X");
  const int64_t k = t.Integer("k", 1);
  LODE_REQUIRE(k >= 1 && k <= INT32_MAX, "k is ", k, ", but counts from 1");
  LODE_ASSIGN_OR_RETURN(const int axis, CheckAxis(t.Integer("axis", -1), x.rank()));
  const Expr values(t, t.Temporary());
  const Expr positions(t, t.Temporary());
  t.Emit({"top_k_v2",
          {{"X", {x.name()}}},
          {{"Out", {values.name()}}, {"Indices", {positions.name()}}},
          {{"k", k}, {"axis", axis}, {"largest", false}}});
  const auto last_of = [&](const Expr& sorted) {
    if (x.rank() == 0) return sorted;
    const Expr last = sorted.Slice(axis, k - 1, k);
    return t.Integer("keepdim", 0) != 0 ? last : last.Squeeze({axis});
  };
  last_of(positions).WriteIfNamed("Indices");
  return last_of(values).WriteTo("Out");
}

}  // namespace lode::kernels
