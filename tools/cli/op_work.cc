#include "tools/cli/op_work.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>

#include "framework/op/call.h"
#include "ops/math/args.h"
#include "ops/math/matmul.h"
#include "ops/vision/args.h"
#include "ops/vision/conv.h"

namespace lode::cli {
namespace {

// A launch by the slots of its forward op, so that one rule serves the backward op too.
struct NamedOperands {
  InputList List(std::string_view slot) const {
    if (const int input = def.InputIndex(slot); input >= 0) return call.list(input);
    if (const int out = def.OutputIndex(slot); out >= 0) return call.list(call.first_output + out);
    const int gradient = def.InputIndex(Cat(slot, kGradientSuffix));
    return gradient >= 0 ? call.list(gradient) : InputList();
  }
  const Shape& shape(std::string_view slot) const { return List(slot)[0]->shape; }
  double Elements(std::string_view slot) const {
    double elements = 0;
    for (const Operand* operand : List(slot)) elements += operand->numel();
    return elements;
  }
  // The product of all the sizes but the first, and of all but the last.
  double RowSize(std::string_view slot) const { return List(slot)[0]->row_size(); }
  double Vectors(std::string_view slot) const {
    return shape(slot).Product(0, shape(slot).rank() - 1);
  }
  template <class Attrs>
  const Attrs& attrs() const {
    return *static_cast<const Attrs*>(call.attrs);
  }

  const OpDef& def;
  const OpCall& call;
};

double ProductTerms(const NamedOperands& op, const Shape& x, bool transposed) {
  return op.Elements("Out") * (transposed && x.rank() > 1 ? x[x.rank() - 2] : x.back());
}

double ConvTerms(absl::Span<const kernels::ConvSpec> stages, const Shape& input) {
  kernels::Images in = kernels::Images::Of(input, kernels::ImageLayout::kNhwc);
  double terms = 0;
  for (const kernels::ConvSpec& spec : stages) {
    const kernels::Images out = kernels::ConvOutput(spec, in).value_or(in);
    const kernels::Images& visited = spec.transposed ? in : out;
    terms += 1.0 * visited.batch * visited.height * visited.width * spec.taps() * spec.in_channels *
             spec.out_channels / spec.groups;
    in = out;
  }
  return terms;
}

// Each term is a multiplication and an addition.
using CountTerms = double (*)(const NamedOperands&);

const std::map<std::string_view, CountTerms>& TermCounts() {
  using Op = const NamedOperands&;
  const CountTerms recurrent = [](Op op) { return op.Vectors("Input") * op.Elements("Weight"); };
  const CountTerms stacked = [](Op op) { return op.Vectors("Input") * op.Elements("WeightList"); };
  const CountTerms gathering = [](Op op) { return op.Elements("Output") * op.RowSize("Filter"); };
  const CountTerms spreading = [](Op op) { return op.Elements("Input") * op.RowSize("Filter"); };
  static const auto& counts = *new std::map<std::string_view, CountTerms>{
      {"linear", [](Op op) { return ProductTerms(op, op.shape("X"), false); }},
      {"matmul_v2",
       [](Op op) {
         return ProductTerms(op, op.shape("X"), op.attrs<kernels::MatmulAttrs>().trans_x);
       }},
      {"strided_matmul",
       [](Op op) {
         const auto& attrs = op.attrs<kernels::StridedMatmulAttrs>();
         return ProductTerms(op, kernels::Reordered(op.shape("X"), attrs.x_order), attrs.trans_x);
       }},
      {"attention",
       [](Op op) {
         const auto& attrs = op.attrs<kernels::AttentionAttrs>();
         return (op.Elements("Query") + op.Elements("Out")) *
                kernels::Reordered(op.shape("Key"), attrs.key_order).back();
       }},
      {"conv2d", gathering},
      {"deformable_conv", gathering},
      {"conv2d_transpose", spreading},
      {"conv3d_transpose", spreading},
      {"packed_conv2d",
       [](Op op) {
         return ConvTerms({op.attrs<kernels::PackedConv2dAttrs>().spec}, op.shape("Input"));
       }},
      {"conv_chain",
       [](Op op) {
         const kernels::ChainSpec& chain = op.attrs<kernels::ConvChainAttrs>().stages;
         return ConvTerms(absl::MakeSpan(chain.specs, chain.count), op.shape("Input"));
       }},
      {"pyramid_conv2d",
       [](Op op) {
         const kernels::ConvSpec& spec = op.attrs<kernels::PyramidConv2dAttrs>().spec;
         return op.Elements("Output") * spec.taps() * spec.in_channels;
       }},
      {"sequence_conv", [](Op op) { return op.Vectors("X") * op.Elements("Filter"); }},
      {"gru", recurrent},
      {"gru_unit", recurrent},
      {"lstm", recurrent},
      {"recurrent_layers", [](Op op) { return op.Vectors("Hidden") * op.Elements("Weight"); }},
      {"rnn", stacked},
      {"packed_rnn", stacked},
  };
  return counts;
}

double CountFlops(const NamedOperands& op) {
  constexpr std::string_view kBackward = "_backward";
  std::string_view type = op.def.type;
  double products = 1;
  if (type.ends_with(kBackward)) {  // One for the input's gradient, and one for the weights'.
    type.remove_suffix(kBackward.size());
    products = std::min<size_t>(AllOutputs(op.def, op.call).size(), 2);
  }
  const auto count = TermCounts().find(type);
  return count == TermCounts().end() ? 0 : 2 * products * count->second(op);
}

// The most elements that it touches of any operand, if it picks rows from a table.
double MostElementsTouched(const NamedOperands& op) {
  const std::string_view type = op.def.type;
  if (type == "lookup_table_v2" || type == "gather" || type == "index_select") {
    return op.Elements("Out");
  }
  if (type == "pool_slots" && !op.List("Ids").empty()) {
    return op.Elements("Ids") / op.List("Ids").size() * op.RowSize("Rows");
  }
  const bool sparse_update = op.def.InputIndex("Param") >= 0 && !op.List("Rows").empty();
  return sparse_update ? op.Elements("Grad") : INFINITY;
}

}  // namespace

Profile::Work CountOpWork(const OpDef& def, const OpCall& call) {
  const NamedOperands op = {def, call};
  Profile::Work work = {.flops = CountFlops(op)};
  const double most = MostElementsTouched(op);
  for (int slot = 0; slot < std::ssize(def.inputs) + std::ssize(def.outputs); ++slot) {
    if (slot < call.first_output && def.inputs[slot].shape_only) continue;
    for (const Operand* operand : call.list(slot)) {
      work.bytes += std::min<double>(operand->numel(), most) * SizeOf(operand->dtype);
    }
  }
  return work;
}

}  // namespace lode::cli
