
#include "framework/graph/translation.h"
#include "ops/shape/args.h"

namespace lode::kernels {

absl::Status TranslateExpand(Translation& translation) {
  OpDesc op = translation.op();
  op.type = "tile";
  op.inputs = {{"X", op.inputs["X"]},
               {"RepeatTimes", op.inputs["ExpandTimes"]},
               {"repeat_times_tensor", op.inputs["expand_times_tensor"]}};
  op.attrs["repeat_times"] = op.attrs["expand_times"];
  translation.Emit(op);
  return absl::OkStatus();
}

absl::Status TranslateExpandAs(Translation& translation) {
  const std::string x = translation.Input("X");
  const std::string sizes = translation.Emit("shape", {{"Input", {x}}});
  const std::string wanted =
      translation.Emit("shape", {{"Input", {translation.Input("target_tensor")}}});
  const std::string repeats =
      translation.Emit("elementwise_floordiv", {{"X", {wanted}}, {"Y", {sizes}}});
  const std::string tiled = translation.Emit("tile", {{"X", {x}}, {"RepeatTimes", {repeats}}},
                                             {{"repeat_times", Attribute()}});
  // Fails unless the target is a whole number of copies.
  translation.Emit("reshape2", {{"X", {tiled}}, {"Shape", {wanted}}}, {{"shape", Attribute()}},
                   translation.Output("Out"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
