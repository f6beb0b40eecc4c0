
#include "framework/graph/translation.h"
#include "ops/shape/args.h"

namespace lode::kernels {

absl::Status TranslateUnbind(Translation& translation) {
  OpDesc op = translation.op();
  op.type = "unstack";
  op.outputs = {{"Y", op.outputs["Out"]}};
  translation.Emit(op);
  return absl::OkStatus();
}

absl::Status TranslatePrint(Translation& t) {
  // Before Paddle 1.5 it could have no output.
  if (t.op().outputs.contains("Out"))
    t.Emit("assign", {{"X", {t.Input("In")}}}, {}, t.Output("Out"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
