#include <algorithm>
#include <string>
#include <vector>

#include "framework/graph/translation.h"
#include "ops/quantization/args.h"

namespace lode::kernels {
namespace {

absl::StatusOr<float> HighestLevel(int64_t bits) {
  LODE_REQUIRE(bits >= 1 && bits <= 16, "the levels have ", bits, " bits, but must have 1 to 16");
  return static_cast<float>((1 << (bits - 1)) - 1);
}

// Paddle 3 gives the level itself, and two of its values stand for floats of 8 bits.
absl::StatusOr<float> HighestOfLinear(Translation& t) {
  if (!t.op().attrs.contains("qmax")) return HighestLevel(t.Integer("bit_length", 8));
  const int64_t highest = t.Integer("qmax", 0);
  LODE_REQUIRE(highest > 0 && highest < 1 << 15 && highest != 448, "qmax is ", highest,
               ", but Lode implements only integer levels of up to 16 bits");
  return static_cast<float>(highest);
}

std::string OutputOrNone(Translation& t, std::string_view slot) {
  const auto found = t.op().outputs.find(slot);
  return found != t.op().outputs.end() && !found->second.empty() ? t.Output(slot) : "";
}

void PassOn(Translation& t, const std::string& from, std::string_view to_slot) {
  const std::string to = OutputOrNone(t, to_slot);
  if (!to.empty() && to != from) t.Emit("assign", {{"X", {from}}}, {}, to);
}

// For the ops whose names start with "fake".
absl::Status EmitFakeQuantizer(Translation& t, const std::string& scale, int64_t axis) {
  LODE_ASSIGN_OR_RETURN(const float highest, HighestLevel(t.Integer("bit_length", 8)));
  const bool restores = t.op().type.find("_dequantize_") != std::string::npos;
  const std::string levels = t.Emit(
      "to_levels", {{"X", {t.Input("X")}}, {"Scale", {scale}}},
      {{"axis", axis}, {"highest", highest}, {"ties_to_even", t.Integer("round_type", 1) == 0}},
      restores ? "" : t.Output("Out"));
  if (restores) {
    t.Emit("from_levels", {{"X", {levels}}, {"Scale", {scale}}},
           {{"axis", axis}, {"range", highest}}, t.Output("Out"));
  }
  PassOn(t, scale, "OutScale");
  return absl::OkStatus();
}

absl::StatusOr<std::string> EmitLargestMagnitudes(Translation& t, int64_t axis) {
  const std::string x = t.Input("X");
  const Operand* type = t.TypeOf(x);
  std::vector<int64_t> others;
  if (axis >= 0) {
    LODE_REQUIRE(type != nullptr && axis < type->rank(), "quant_axis is ", axis, ", but '", x,
                 "' is not known to have that axis");
    for (int i = 0; i < type->rank(); ++i) {
      if (i != axis) others.push_back(i);
    }
  }
  std::string largest = t.Emit("abs", {{"X", {x}}});
  if (axis < 0 || !others.empty())
    largest = t.Emit("reduce_max", {{"X", {largest}}}, {{"dim", others}, {"reduce_all", axis < 0}});
  return t.Emit("reshape2", {{"X", {largest}}}, {{"shape", std::vector<int64_t>{-1}}});
}

}  // namespace

absl::Status TranslateAbsMaxQuantizer(Translation& t) {
  const bool by_channel = t.op().type.starts_with("fake_channel_wise");
  const int64_t axis = by_channel ? t.Integer("quant_axis", 0) : -1;
  LODE_REQUIRE(!by_channel || axis >= 0, "quant_axis is ", axis, ", but must not be negative");
  // In test mode this one op reads its scales from its output.
  if (t.op().type == "fake_channel_wise_quantize_abs_max" && t.Integer("is_test", 0) != 0)
    return EmitFakeQuantizer(t, t.Output("OutScale"), axis);
  LODE_ASSIGN_OR_RETURN(const std::string scale, EmitLargestMagnitudes(t, axis));
  return EmitFakeQuantizer(t, scale, axis);
}

absl::Status TranslateTrainedQuantizer(Translation& t) {
  return EmitFakeQuantizer(t, t.Input("InScale"), -1);
}

absl::Status TranslateScaleObserver(Translation& t) {
  PassOn(t, t.Input("X"), "Out");
  return absl::OkStatus();
}

absl::Status TranslateDequantizeMaxAbs(Translation& t) {
  t.Emit("from_levels", {{"X", {t.Input("X")}}, {"Scale", {t.Input("Scale")}}},
         {{"range", t.Real("max_range", 0)}}, t.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateChannelWiseDequantize(Translation& t) {
  const std::vector<std::string> scales = t.Inputs("Scales");
  std::vector<int64_t> bits = t.Integers("quant_bits");
  if (bits.empty()) bits = {8};
  LODE_REQUIRE(!scales.empty() && scales.size() <= std::min<size_t>(bits.size(), 2), "it has ",
               scales.size(), " Scales and ", bits.size(),
               " quant_bits, but needs one or two of each");
  LODE_ASSIGN_OR_RETURN(float range, HighestLevel(bits[0]));
  std::string x = t.Input("X");
  int64_t axis = t.Integer("quant_axis", 0);
  if (scales.size() == 2) {  // X is a product, of weights and of an input that has one scale.
    x = t.Emit("from_levels", {{"X", {x}}, {"Scale", {scales[0]}}},
               {{"axis", std::max<int64_t>(t.Integer("x_num_col_dims", 1), 1)}, {"range", 1.0F}});
    LODE_ASSIGN_OR_RETURN(const float of_input, HighestLevel(bits[1]));
    range *= of_input;
    axis = -1;
  }
  t.Emit("from_levels", {{"X", {x}}, {"Scale", {scales.back()}}},
         {{"axis", axis}, {"range", range}}, t.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateQuantizeLinear(Translation& t) {
  LODE_ASSIGN_OR_RETURN(const float highest, HighestOfLinear(t));
  if (t.Integer("only_observer", 0) != 0) {
    PassOn(t, t.Input("X"), "Y");
    return absl::OkStatus();
  }
  t.Emit("to_levels", {{"X", {t.Input("X")}}, {"Scale", {t.Input("Scale")}}},
         {{"axis", t.Integer("quant_axis", 0)},
          {"highest", highest},
          {"ties_to_even", t.Integer("round_type", 0) == 0}},
         t.Output("Y"));
  return absl::OkStatus();
}

absl::Status TranslateDequantizeLinear(Translation& t) {
  LODE_ASSIGN_OR_RETURN(const float highest, HighestOfLinear(t));
  if (t.Integer("only_observer", 0) != 0) {
    PassOn(t, t.Input("X"), "Y");
    return absl::OkStatus();
  }
  t.Emit("from_levels", {{"X", {t.Input("X")}}, {"Scale", {t.Input("Scale")}}},
         {{"axis", t.Integer("quant_axis", 0)}, {"range", highest}}, t.Output("Y"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
