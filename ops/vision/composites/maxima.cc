#include "ops/elementwise/composites/expr.h"
#include "ops/vision/args.h"

namespace lode::kernels {

// The two outputs come from two ops, so that a program which reads only Out has the fast pooling.
absl::Status TranslateMaxPoolWithIndex(Translation& t) {
  const size_t axes = t.op().type == "max_pool2d_with_index" ? 2 : 3;
  const Expr x = Expr::Input(t, "X");
  const bool global = t.Integer("global_pooling", 0) != 0;
  const auto list = [&](const char* name, int64_t fallback) {
    const Expr::Ints given = t.Integers(name);
    return global || given.empty() ? Expr::Ints(axes, fallback) : given;
  };
  AttrMap attrs = {{"pooling_type", "max"},
                   {"ksize", list("ksize", 1)},
                   {"strides", list("strides", 1)},
                   {"paddings", list("paddings", 0)},
                   {"global_pooling", global},
                   {"adaptive", global || t.Integer("adaptive", 0) != 0},
                   {"ceil_mode", t.Integer("ceil_mode", 0) != 0}};
  const Expr maxima = x.Then(axes == 2 ? "pool2d" : "pool3d", attrs);
  x.Into("max_pool_positions", "X", {{"Pooled", {maxima.name()}}}, attrs).WriteIfNamed("Mask");
  return maxima.WriteTo("Out");
}

absl::Status TranslateMaxout(Translation& t) {
  const int64_t groups = t.Integer("groups", 0);
  const int64_t axis = t.Integer("axis", 1);
  LODE_REQUIRE(groups > 0, "groups is ", groups, ", but must be positive");
  LODE_REQUIRE(axis == 1 || axis == 3 || axis == -1, "axis is ", axis, ", but must be 1, 3 or -1");
  const Expr x = Expr::Input(t, "X");
  if (const Operand* type = x.type()) LODE_RETURN_IF_ERROR(CheckRank("X", *type, 4));
  const Expr maxima = (axis == 1 ? x.Transpose({0, 2, 3, 1}) : x)
                          .Reshape({0, 0, 0, -1, groups})
                          .Then("reduce_amax", {{"dim", Expr::Ints{4}}});
  return (axis == 1 ? maxima.Transpose({0, 3, 1, 2}) : maxima).WriteTo("Out");
}

}  // namespace lode::kernels
