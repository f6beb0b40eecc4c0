
#include "framework/graph/translation.h"
#include "ops/shape/args.h"

namespace lode::kernels {

absl::Status TranslateIsEmpty(Translation& t) {
  const std::string count = t.Emit("size", {{"Input", {t.Input("X")}}});
  const std::string any =
      t.Emit("cast", {{"X", {count}}}, {{"in_dtype", DType::kInt64}, {"out_dtype", DType::kBool}});
  t.Emit("logical_not", {{"X", {any}}}, {}, t.Output("Out"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
