// Paddle 3's linear_v2.
#include "framework/io/pir/numbers.h"
#include "ops/linalg/args.h"

namespace lode::pir {

void Linear(const Op& op, Translator& t) {
  const std::string product = t.Emit(
      "matmul_v2", {{"X", {t.Input(op, 0)}}, {"Y", {t.Input(op, 1)}}},
      {{"trans_y", t.Attr(op, "transpose_weight", false)}}, t.Temporary(t.ResultOf(op).type));
  t.Emit("elementwise_add", {{"X", {product}}, {"Y", {t.Input(op, 2)}}}, {}, t.Output(op));
}

}  // namespace lode::pir
