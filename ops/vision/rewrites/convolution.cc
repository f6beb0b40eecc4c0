#include "ops/vision/rewrites/convolution.h"

#include "ops/passes.h"
#include "ops/vision/kernels/conv.h"
#include "ops/vision/rewrites/channel_map.h"
#include "ops/vision/rewrites/layout_rules.h"

namespace lode::kernels {
namespace {

Graph::NamedInputs InputsOf(const Convolution& c) {
  return {{"Input", {c.input}}, {"Filter", {c.filter}}, {"Bias", {c.bias}},
          {"Scale", {c.scale}}, {"Shift", {c.shift}},   {"Residual", {c.residual}},
          {"Grid", {c.grid}}};
}

AttrMap AttrsOf(const Convolution& c) {
  return {{"spec", Attribute::Opaque(c.spec)},
          {"activation", Attribute::Opaque(c.activation)},
          {"residual_last", c.residual_last}};
}

}  // namespace

std::optional<Convolution> Convolution::Of(const Node& node) {
  if (node.Is("packed_conv2d")) {
    const auto& [spec, activation, residual_last] = node.attrs_as<PackedConv2dAttrs>();
    return Convolution{node.input("Input"),
                       node.input("Filter"),
                       node.input("Bias"),
                       node.input("Scale"),
                       node.input("Shift"),
                       node.input("Residual"),
                       spec,
                       activation,
                       residual_last,
                       node.input("Grid")};
  }
  if (!node.Is("conv2d") && !node.Is("conv2d_transpose")) return std::nullopt;
  const auto& attrs = node.attrs_as<ConvAttrs>();
  Convolution conv = {node.input("Input"), node.input("Filter"), node.input("Bias")};
  if (node.stable || node.has_run_time_attrs() || attrs.data_format != ImageLayout::kNhwc ||
      !IsImage(node.output()) || !node.output()->Is(DType::kFloat32) ||
      conv.filter->type.numel() <= 0 || (conv.bias != nullptr && !conv.bias->type.shape.known())) {
    return std::nullopt;
  }
  conv.spec = *ReadConvSpec(attrs, conv.filter->type.shape);
  for (const Surplus& surplus : {conv.spec.surplus_y, conv.spec.surplus_x}) {
    if (surplus.sized && !Known(surplus.size)) return std::nullopt;  // The plain op refuses it.
  }
  return conv;
}

Value* Convolution::Insert(Graph& graph, Node& anchor) const {
  return graph.Insert(anchor, "packed_conv2d", InputsOf(*this), AttrsOf(*this));
}

Value* Convolution::Replace(Graph& graph, const std::vector<Node*>& chain) const {
  return graph.Fuse(chain, "packed_conv2d", InputsOf(*this), AttrsOf(*this));
}

Value* Convolution::ScaledFilter(Graph& graph, Node& anchor, Value* factors, bool of_inputs) const {
  if (factors == nullptr) return filter;
  return graph.Insert(anchor, "scale_filter", {{"Filter", {filter}}, {"Scale", {factors}}},
                      {{"spec", Attribute::Opaque(spec)}, {"of_inputs", of_inputs}});
}

Value* Convolution::ShiftedBias(Graph& graph, Node& anchor, Value* shifts) const {
  if (shifts == nullptr) return bias;
  Value* terms = ScaledFilter(graph, anchor, shifts, /*of_inputs=*/true);
  Value* response = graph.Insert(anchor, "reduce_sum", {{"X", {terms}}},
                                 {{"dim", std::vector<int64_t>{1, 2, 3}}});
  return WeightArithmetic{graph, anchor}.Plus(bias, response);
}

void PackFilters(Graph& graph) {
  graph.ForEach("packed_conv2d", [&](Node& node) {
    Convolution conv = *Convolution::Of(node);
    if (node.place.is_gpu()) {
      using Axes = std::vector<int64_t>;
      const Axes order = conv.spec.transposed ? Axes{2, 3, 0, 1} : Axes{2, 3, 1, 0};
      conv.filter = graph.Insert(node, "transpose2", {{"X", {conv.filter}}}, {{"axis", order}});
    } else {
      // A gate's few products would save no time, and their error reaches a whole channel.
      if (conv.filter->stable && !IsGate(node.output()))
        node.precision = conv.spec.precision =
            simd::PrecisionFor(VectorFilter(conv.spec), graph.PrecisionOf({&node}));
      conv.filter = graph.Insert(node, "pack_filter", {{"Filter", {conv.filter}}},
                                 {{"spec", Attribute::Opaque(conv.spec)}});
      if (conv.filter->producer != nullptr) conv.filter->producer->precision = node.precision;
    }
    conv.Replace(graph, {&node});
  });
}

}  // namespace lode::kernels
