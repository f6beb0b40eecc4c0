#include "ops/linalg/rewrites/encoder.h"

#include <algorithm>

#include "ops/elementwise/args.h"
#include "ops/elementwise/rewrites/match_arithmetic.h"
#include "ops/linalg/args.h"
#include "ops/nn/args.h"
#include "ops/shape/args.h"

namespace lode::kernels {
namespace {

// Float32 of shape [batch, steps, ...], whose later sizes are known.
bool IsPadded(const Value* value) {
  return IsPlainMatrices(value) && value->type.rank() >= 3 &&
         value->type.shape.Product(2, value->type.rank()) > 0;
}

std::vector<Value*> ValuesIn(const Node::Slots& slots) {
  std::vector<Value*> values;
  for (const std::vector<Value*>& slot : slots)
    values.insert(values.end(), slot.begin(), slot.end());
  return values;
}

// All but weights and what is made of them.
std::vector<Value*> VaryingInputs(const Node& node) {
  std::vector<Value*> inputs = ValuesIn(node.inputs);
  std::erase_if(inputs, [](const Value* input) { return input->stable; });
  return inputs;
}

// Whether each operand has the result's rank, or is a weight that is the same for every position.
bool PairsByPosition(const Node& node, const std::vector<Value*>& operands) {
  const int rank = node.output()->type.rank();
  return std::ranges::all_of(operands, [&](const Value* operand) {
    if (operand == nullptr) return true;
    const Shape& shape = operand->type.shape;
    if (!operand->stable) return shape.rank() == rank;
    return operand->typed && shape.Product(0, std::max(shape.rank() - (rank - 2), 0)) == 1;
  });
}

// Whether the node does the same to each position, given that its varying inputs have equal steps.
bool WorksByPosition(const Node& node) {
  const std::vector<Value*> varying = VaryingInputs(node);
  if (node.stable || node.place != CPUPlace() || node.has_run_time_attrs() || varying.empty() ||
      node.output() == nullptr || !std::ranges::all_of(varying, IsPadded) ||
      !std::ranges::all_of(ValuesIn(node.outputs), IsPadded))
    return false;
  if (node.def->layout.broadcasts) {
    return node.attrs_as<BinaryAttrs>().axis == -1 &&
           PairsByPosition(node, {node.input("X"), node.input("Y")});
  }
  const Value* x = node.inputs[0].empty() ? nullptr : node.inputs[0][0];
  if (x == nullptr || x->stable) return false;
  const auto is_inner = [&](int64_t axis) { return WrapAxis(axis, x->type.rank()) >= 2; };
  if (node.Is("linear")) {
    const Value* residual = node.input("Residual");
    const size_t allowed = residual != nullptr && !residual->stable ? 2 : 1;
    return varying.size() == allowed &&
           PairsByPosition(node, {node.input("X"), node.input("Residual")});
  }
  if (varying.size() > 1) return false;
  if (node.Is("layer_norm")) return is_inner(node.attrs_as<LayerNormAttrs>().begin_norm_axis);
  if (node.Is("split")) return is_inner(node.attrs_as<SplitAttrs>().axis);
  if (node.Is("slice")) return std::ranges::all_of(node.attrs_as<SlicingAttrs>().axes, is_inner);
  if (node.Is("reshape2")) {
    const std::vector<int64_t>& shape = node.attrs_as<ReshapeAttrs>().shape;
    return shape[0] == 0 && shape[1] == 0;
  }
  return node.IsVariantOf("relu") || node.Is("scale") || node.Is("clip") || node.Is("assign");
}

// Goes back through ops that only scale heads of `size` numbers, or choose among them.
std::optional<Projection> ProjectionOf(Value* heads, int64_t size, const Value* input) {
  double factor = 1;
  Node* node = heads->producer;
  for (; node != nullptr && !node->Is("linear"); node = node->inputs[0][0]->producer) {
    if (node->output() == input || !WorksByPosition(*node)) return std::nullopt;
    const auto holds_whole_heads = [&](const Value* value) {
      return value->type.shape.back() % size == 0;
    };
    const auto is_last_axis = [&](int64_t axis) {
      return WrapAxis(axis, node->inputs[0][0]->type.rank()) == node->inputs[0][0]->type.rank() - 1;
    };
    if (!std::ranges::all_of(node->outputs[0], holds_whole_heads)) return std::nullopt;
    if (node->Is("scale") && node->attrs_as<ScaleAttrs>().bias == 0) {
      factor *= node->attrs_as<ScaleAttrs>().scale;
    } else if (node->Is("slice")
                   ? std::ranges::any_of(node->attrs_as<SlicingAttrs>().axes, is_last_axis)
                   : !node->def->traits.view && !node->Is("split")) {
      return std::nullopt;
    }
  }
  if (node == nullptr || node->output() == input || node->output()->type.shape.back() % size != 0)
    return std::nullopt;
  const auto& attrs = node->attrs_as<LinearAttrs>();
  if (attrs.packed_from.empty() || attrs.activation.kind != simd::Activation().kind ||
      attrs.shift != 0 || node->input("Residual") != nullptr)
    return std::nullopt;
  const Value* x = node->input("X");
  Node* norm = x->producer;
  const bool normalized = norm != nullptr && norm->Is("layer_norm") && norm->output() == x &&
                          x->type.rank() == 3 && WorksByPosition(*norm);
  if (!normalized && x != input) return std::nullopt;
  return Projection{node, normalized ? norm : nullptr, factor * attrs.scale};
}

// None unless it attends across the steps of [batch, steps, heads, size] values of the encoder.
std::optional<Encoder::Attention> AttentionIn(const Encoder& encoder, Node& node) {
  using Order = std::vector<int64_t>;
  const auto& attrs = node.attrs_as<AttentionAttrs>();
  const Order by_head = {0, 2, 1, 3};
  if (attrs.query_order != by_head || attrs.key_order != Order{0, 2, 3, 1} ||
      attrs.value_order != by_head || attrs.out_order != by_head || !IsPadded(node.output()))
    return std::nullopt;
  for (const char* slot : {"Query", "Key", "Value"}) {
    const Value* operand = node.input(slot);
    if (!encoder.values.contains(operand) || operand->type.shape[2] != node.output()->type.shape[2])
      return std::nullopt;
  }
  const Value* mask = node.input("Mask");
  if (mask != nullptr &&
      (!mask->Is(DType::kFloat32) || mask->type.rank() > 4 || encoder.attended.contains(mask)))
    return std::nullopt;
  const int64_t size = node.input("Query")->type.shape[3];
  const std::optional<Projection> query = ProjectionOf(node.input("Query"), size, encoder.input);
  const std::optional<Projection> key = ProjectionOf(node.input("Key"), size, encoder.input);
  if (!query || !key) return std::nullopt;
  return Encoder::Attention{&node, *query, *key};
}

// As far back from the queries as there is only one varying input.
Value* InputOfEncoder(const Node& attention) {
  Value* input = nullptr;
  for (Value* value = attention.input("Query");; value = VaryingInputs(*value->producer)[0]) {
    if (IsPadded(value) && value->type.rank() == 3) input = value;
    if (value->producer == nullptr || !WorksByPosition(*value->producer) ||
        VaryingInputs(*value->producer).size() > 1)
      return input;
  }
}

bool ReadsOnlyShapeOf(const Node& reader, const Value* value) {
  for (size_t slot = 0; slot < reader.inputs.size(); ++slot) {
    if (!reader.def->inputs[slot].shape_only && std::ranges::count(reader.inputs[slot], value) > 0)
      return false;
  }
  return true;
}

// A pooling mask is often expanded to the result's shape, which is known only after the encoder.
Value* BeforeExpansion(Value* factor) {
  const Node* node = factor->producer;
  if (node != nullptr && node->Is("cast")) node = node->input("X")->producer;
  if (node == nullptr || !(node->Is("expand_v2") || node->Is("expand_as_v2"))) return factor;
  Value* small = node->input("X");
  return small->typed && small->type.rank() == 3 ? small : factor;
}

// Returns false if the reader may need every position of the result.
bool NoteReader(const Encoder& encoder, const Value* result, const Node& reader,
                WantedPositions& wanted) {
  if (ReadsOnlyShapeOf(reader, result)) return true;
  if (reader.Is("slice") && !reader.has_run_time_attrs()) {
    const auto& attrs = reader.attrs_as<SlicingAttrs>();
    const auto steps = std::ranges::find(attrs.axes, 1);
    if (!reader.output()->typed || steps == attrs.axes.end()) return false;
    wanted.starts.push_back(attrs.starts[steps - attrs.axes.begin()]);
    wanted.ends.push_back(attrs.ends[steps - attrs.axes.begin()]);
    return true;
  }
  if (!reader.Is("elementwise_mul") || result->type.rank() != 3) return false;
  Value* factor = reader.input(reader.input("X") == result ? "Y" : "X");
  wanted.factors.push_back(BeforeExpansion(factor));
  return factor->Is(DType::kFloat32, 3) && !encoder.attended.contains(wanted.factors.back());
}

}  // namespace

std::optional<Encoder> Encoder::Around(Graph& graph, Node& attention) {
  Encoder encoder = {InputOfEncoder(attention)};
  if (encoder.input == nullptr) return std::nullopt;
  encoder.values = {encoder.input};
  const auto is_own = [&](const Value* value) { return encoder.values.contains(value); };
  const auto is_attended = [&](const Value* value) { return encoder.attended.contains(value); };
  graph.ForEach([&](Node& node) {
    const std::optional<Attention> own_attention =
        node.Is("attention") ? AttentionIn(encoder, node) : std::nullopt;
    const std::vector<Value*> outputs = ValuesIn(node.outputs);
    if (own_attention) encoder.attentions.push_back(*own_attention);
    if (own_attention || std::ranges::any_of(ValuesIn(node.inputs), is_attended))
      encoder.attended.insert(outputs.begin(), outputs.end());
    if (!own_attention &&
        !(std::ranges::all_of(VaryingInputs(node), is_own) && WorksByPosition(node)))
      return;
    encoder.nodes.push_back(&node);
    encoder.values.insert(outputs.begin(), outputs.end());
  });
  if (encoder.attentions.empty() || encoder.attentions[0].node != &attention) return std::nullopt;
  return encoder;
}

std::optional<WantedPositions> WantedPositions::Of(const Encoder& encoder) {
  const std::unordered_set<const Node*> inside(encoder.nodes.begin(), encoder.nodes.end());
  WantedPositions wanted;
  for (const Node* node : encoder.nodes) {
    for (Value* value : ValuesIn(node->outputs)) {
      if (!encoder.attended.contains(value)) continue;
      if (value->exports > 0) return std::nullopt;
      bool leaves = false;
      for (const Node* reader : value->readers) {
        if (inside.contains(reader)) continue;
        if (!NoteReader(encoder, value, *reader, wanted)) return std::nullopt;
        leaves = true;
      }
      if (leaves) wanted.results.push_back(value);
    }
  }
  return wanted;
}

}  // namespace lode::kernels
