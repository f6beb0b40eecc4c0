// Turns the larger layers of a quantised model into integer products. Each result that is rounded
// is stored as bytes and followed by a decoding. The next layer reads from before that, so only the
// decodings at the edges survive.
#include <algorithm>
#include <cmath>
#include <optional>

#include "ops/elementwise/rewrites/activation.h"
#include "ops/elementwise/rewrites/match_arithmetic.h"
#include "ops/linalg/args.h"
#include "ops/passes.h"
#include "ops/quantization/args.h"
#include "ops/quantization/rewrites/copy_node.h"
#include "ops/simd/conv/winograd.h"
#include "ops/simd/matmul/int8.h"
#include "ops/vision/kernels/conv.h"
#include "ops/vision/rewrites/channel_map.h"
#include "ops/vision/rewrites/convolution.h"

namespace lode::kernels {
namespace {

using StageKind = simd::Stage::Kind;

// The node that made `value` on the CPU, if it has this type.
Node* MadeBy(const Value* value, std::string_view type) {
  Node* node = value->producer;
  return node != nullptr && node->Is(type) && node->place == CPUPlace() ? node : nullptr;
}

bool RoundsToBytes(const Node* node) {
  return node != nullptr && node->Is("round_to_grid") &&
         node->attrs_as<RoundToGridAttrs>().highest <= 127;
}

// Rounding commutes with ops that only move values. After them, it is next to its product.
void MoveToProduct(Graph& graph, Node& round) {
  Node* mover = Graph::SoleReader(round);
  if (mover == nullptr || mover->outputs.size() != 1 || mover->inputs[0].size() != 1 ||
      mover->inputs[0][0] != round.output())
    return;
  const auto convolves = [](const Node* reader) { return reader->Is("packed_conv2d"); };
  if (!mover->def->traits.view &&
      !(mover->Is("transpose2") && std::ranges::any_of(mover->output()->readers, convolves)))
    return;
  Value* moved = CopyWith(graph, *mover, *mover, 0, {round.input("X")});
  graph.Replace(mover->output(), CopyWith(graph, round, *mover, 0, {moved}));
}

// Replaces the rounding with a decoding of `bytes`, and returns that.
Node* Decode(Graph& graph, Node& round, Value* bytes) {
  Value* values =
      graph.Insert(round, "decode_levels", {{"X", {bytes}}, {"Grid", {round.input("Grid")}}},
                   {{"least", round.attrs_as<RoundToGridAttrs>().least}});
  bytes->name = (values->name = round.output()->name) + "@bytes";
  graph.Replace(round.output(), values);
  return values->producer;
}

Node* Encode(Graph& graph, Node& round) {
  const Node* before = MadeBy(round.input("X"), "decode_levels");
  Value* bytes = graph.Insert(round, "encode_levels",
                              {{"X", {(before != nullptr ? *before : round).input("X")}},
                               {"XGrid", {before != nullptr ? before->input("Grid") : nullptr}},
                               {"Grid", {round.input("Grid")}}});
  bytes->producer->origins = round.origins;
  return Decode(graph, round, bytes);
}

// Weights as levels times a scale for each output.
struct ScaledLevels {
  // None unless from_levels made them. The outputs lie along `axis`.
  static std::optional<ScaledLevels> Of(const WeightArithmetic& w, Value* weights, int64_t axis) {
    ScaledLevels found = {weights};
    bool quantized = false;
    for (const Node* node = weights->producer; node != nullptr; node = found.levels->producer) {
      Value* factor = nullptr;
      if (node->Is("scale_filter") && !node->attrs_as<ScaleFilterAttrs>().of_inputs) {
        factor = node->input("Scale");
      } else if (node->Is("from_levels") && node->output()->typed) {
        const auto [own_axis, range] = node->attrs_as<FromLevelsAttrs>();
        if (own_axis >= 0 && own_axis != axis) break;
        factor = w.graph.Insert(w.anchor, "reshape2", {{"X", {node->input("Scale")}}},
                                {{"shape", std::vector<int64_t>{-1}}});
        factor = w.graph.Insert(w.anchor, "elementwise_div",
                                {{"X", {factor}}, {"Y", {w.Constant(range)}}});
        quantized = true;
      } else if (!node->Is("assign")) {
        break;
      }
      found = {node->inputs[0][0], w.Times(found.scales, factor)};
    }
    return quantized ? std::optional(found) : std::nullopt;
  }

  Value* levels;
  Value* scales = nullptr;
};

class IntegerLayer {
 public:
  IntegerLayer(Graph& graph, Node& node) : graph_(graph), chain_{&node} {}

  void Run() {
    Node& node = last();
    if (node.stable || node.place != CPUPlace() || !node.output()->typed) return;
    Node* source = node.inputs[0][0]->producer;
    const bool encoded = source != nullptr && source->Is("decode_levels");
    if (!encoded && !RoundsToBytes(source)) return;
    const float least = encoded ? source->attrs_as<DecodeLevelsAttrs>().least
                                : source->attrs_as<RoundToGridAttrs>().least;
    if (!(node.Is("linear") ? TakeLinear(node) : TakeConvolution(node)) || !Pays(least)) return;
    const std::optional<ScaledLevels> weights =
        ScaledLevels::Of({graph_, node}, weights_, transposed_ ? 0 : 1);
    if (!weights) return;
    while (spec_.count < IntegerSpec::kMaxStages && TakeNext()) {
    }
    const bool adds_input = residual_ == source->output();
    if (!encoded) source = Encode(graph_, *source);
    if (adds_input) residual_ = source->output();
    Fuse(*source, *weights);
  }

 private:
  Node& last() const { return *chain_.back(); }

  void Add(StageKind kind, Value* numbers) {
    if (numbers == nullptr) return;
    spec_.stages[spec_.count++] = {kind};
    if (kind == StageKind::kAddResidual) {
      residual_ = numbers;
    } else {
      numbers_.push_back(numbers);
    }
  }

  void Add(const simd::Activation& activation) {
    if (activation.kind != simd::Activation::Kind::kIdentity)
      spec_.stages[spec_.count++] = {StageKind::kActivate, activation};
  }

  bool TakeConvolution(const Node& node) {
    const Convolution conv = *Convolution::Of(node);
    spec_.conv = conv.spec;
    weights_ = conv.filter;
    Add(StageKind::kAddColumns, conv.bias);
    if (!conv.residual_last) Add(StageKind::kAddResidual, conv.residual);
    Add(conv.activation);
    Add(StageKind::kScale, conv.scale);
    Add(StageKind::kShift, conv.shift);
    if (conv.residual_last) Add(StageKind::kAddResidual, conv.residual);
    return conv.filter->stable && conv.spec.groups == 1 && !conv.spec.transposed;
  }

  bool TakeLinear(const Node& node) {
    const Node* packing = MadeBy(node.input("Weight"), "pack_matrix");
    if (packing == nullptr) return false;
    const auto& attrs = node.attrs_as<LinearAttrs>();
    weights_ = packing->input("X");
    transposed_ = attrs.transposed;
    spec_.images = false;
    spec_.conv.in_channels = attrs.packed_from[transposed_ ? 1 : 0];
    spec_.conv.out_channels = attrs.packed_from[transposed_ ? 0 : 1];
    Value* bias = node.input("Bias");
    Add(StageKind::kAddColumns, bias);
    if (!attrs.residual_last) Add(StageKind::kAddResidual, node.input("Residual"));
    Add(attrs.activation);
    if (attrs.scale != 1 || attrs.shift != 0)
      Add(simd::Activation::Affine(attrs.scale, attrs.shift));
    if (attrs.residual_last) Add(StageKind::kAddResidual, node.input("Residual"));
    return bias == nullptr || bias->type.numel() == spec_.conv.out_channels;
  }

  // Without VNNI, the wider the inputs' range, the shorter the runs. With both signs there are
  // none, and integers gain only where float weights would crowd the cache.
  bool Pays(float least) const {
    const int64_t depth = spec_.depth();
    const int64_t columns = spec_.conv.out_channels;
    const int64_t narrower = std::min(depth, columns);
    if (!simd::HasInt8() || depth > simd::kMaxInt8Depth) return false;
    if (least >= 0 || simd::UsesVnni()) return narrower >= 64;
    if (std::isfinite(least)) return narrower >= 128;
    return narrower >= 128 && depth * columns >= 128 << 10 &&
           !simd::WinogradSuits(VectorFilter(spec_.conv));
  }

  bool TakeNext() {
    Node* next = Graph::SoleReader(last());
    if (next == nullptr || next->output() == nullptr) return false;
    const Value* own = last().output();
    if (next->Is("round_to_grid")) {
      Add(StageKind::kRound, next->input("Grid"));
      rounds_ = true;
    } else if (const std::optional<simd::Activation> activation = ActivationOf(*next)) {
      Add(*activation);
    } else if (!next->Is("elementwise_add") || residual_ != nullptr) {
      return false;
    } else if (Value* bias = ColumnOperand(*next, own);
               bias != nullptr && bias->stable && bias->type.numel() == spec_.conv.out_channels) {
      Add(StageKind::kAddColumns, bias);
    } else {
      Value* other = next->input(next->input("X") == own ? "Y" : "X");
      if (!other->Is(DType::kFloat32, own->type.rank()) || other->stable ||
          !own->type.lod.empty() || !other->type.lod.empty() || !next->output()->typed)
        return false;
      Add(StageKind::kAddResidual, other);
    }
    chain_.push_back(next);
    return true;
  }

  Value* Pack(const ScaledLevels& weights, Value* grid) {
    using List = std::vector<int64_t>;
    Value* levels = weights.levels;
    if (!levels->Is(DType::kFloat32))
      levels = graph_.Insert(last(), "cast", {{"X", {levels}}}, {{"out_dtype", DType::kFloat32}});
    const int64_t columns = spec_.conv.out_channels;
    if (spec_.images) {
      levels = graph_.Insert(last(), "transpose2", {{"X", {levels}}}, {{"axis", List{0, 2, 3, 1}}});
      levels = graph_.Insert(last(), "reshape2", {{"X", {levels}}}, {{"shape", List{columns, -1}}});
    }
    // The error that rounding adds to a sum is well below a step of a grid that follows.
    const bool rounds_fractions =
        !graph_.KeepsFp32(chain_) && (rounds_ || graph_.precision() == Precision::kInt8);
    return graph_.Insert(
        last(), "pack_levels",
        {{"Levels", {levels}},
         {"Scales", {WeightArithmetic{graph_, last()}.Spread(weights.scales, columns, 1)}},
         {"Grid", {grid}}},
        {{"transposed", transposed_}, {"rounds_fractions", rounds_fractions}});
  }

  void Fuse(const Node& source, const ScaledLevels& weights) {
    spec_.encodes = RoundsToBytes(&last());
    Value* result = graph_.Insert(last(), "integer_product",
                                  {{"X", {source.input("X")}},
                                   {"XGrid", {source.input("Grid")}},
                                   {"Weight", {Pack(weights, source.input("Grid"))}},
                                   {"Numbers", numbers_},
                                   {"Residual", {residual_}}},
                                  {{"spec", Attribute::Opaque(spec_)}});
    result->producer->TakeOriginsOf(chain_);
    result->producer->precision = Precision::kInt8;
    result->name = last().output()->name;
    if (spec_.encodes) {
      Decode(graph_, last(), result);
    } else {
      graph_.Replace(last().output(), result);
    }
  }

  Graph& graph_;
  std::vector<Node*> chain_;
  IntegerSpec spec_;
  Value* weights_ = nullptr;
  bool transposed_ = true;
  std::vector<Value*> numbers_;
  Value* residual_ = nullptr;
  bool rounds_ = false;
};

// Reads an encoded residual as it is, and gives floats if no reader took the bytes.
void SkipDecodings(Graph& graph, Node& node) {
  Value* residual = node.input("Residual");
  const Node* before = residual != nullptr ? MadeBy(residual, "decode_levels") : nullptr;
  Node* after = Graph::SoleReader(node);
  const bool decodes = after != nullptr && after->Is("decode_levels");
  if (before == nullptr && !decodes) return;
  IntegerSpec spec = node.attrs_as<IntegerProductAttrs>().spec;
  spec.encodes = spec.encodes && !decodes;
  graph.Fuse(
      decodes ? std::vector{&node, after} : std::vector{&node}, "integer_product",
      {{"X", {node.input("X")}},
       {"XGrid", {node.input("XGrid")}},
       {"Weight", {node.input("Weight")}},
       {"Numbers", node.inputs[node.def->InputIndex("Numbers")]},
       {"Residual", {before != nullptr ? before->input("X") : residual}},
       {"ResidualGrid", {before != nullptr ? before->input("Grid") : node.input("ResidualGrid")}}},
      {{"spec", Attribute::Opaque(spec)}});
}

}  // namespace

void MultiplyIntegers(Graph& graph) {
  graph.ForEach("round_to_grid", [&](Node& node) { MoveToProduct(graph, node); });
  graph.ForEach([&](Node& node) {
    if (node.Is("packed_conv2d") || node.Is("linear")) IntegerLayer(graph, node).Run();
    if (!node.dead && RoundsToBytes(&node) && MadeBy(node.input("X"), "decode_levels") != nullptr)
      Encode(graph, node);
  });
  // A decoding's readers may all be products that come later, so those go first.
  std::vector<Node*> products;
  graph.ForEach("integer_product", [&](Node& node) { products.push_back(&node); });
  for (auto node = products.rbegin(); node != products.rend(); ++node) SkipDecodings(graph, **node);
}

}  // namespace lode::kernels
