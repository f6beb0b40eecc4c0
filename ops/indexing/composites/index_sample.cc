
#include "framework/graph/translation.h"
#include "ops/indexing/args.h"

namespace lode::kernels {

absl::Status TranslateIndexSample(Translation& translation) {
  translation.Emit({"take_along_axis",
                    {{"Input", {translation.Input("X")}}, {"Index", {translation.Input("Index")}}},
                    {{"Result", {translation.Output("Out")}}},
                    {{"Axis", 1}}});
  return absl::OkStatus();
}

}  // namespace lode::kernels
