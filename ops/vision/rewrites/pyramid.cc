// Feature pyramids upsample coarse images, add or join them to finer ones, and convolve the result.
// All of that is linear, so each image can be convolved at its own resolution instead.
#include <algorithm>

#include "ops/passes.h"
#include "ops/shape/args.h"
#include "ops/simd/conv/winograd.h"
#include "ops/vision/kernels/conv.h"
#include "ops/vision/rewrites/convolution.h"
#include "ops/vision/rewrites/layout_rules.h"

namespace lode::kernels {
namespace {

// upsampled(gate * mix(image)), which the convolution reads as channels [first, first + channels).
struct Level {
  Value* image;
  int64_t factor;
  int64_t first;
  int64_t channels;
  Value* mix = nullptr;  // A pointwise filter.
  Value* gate = nullptr;
};

int64_t ChannelsOf(const Value* value) {
  return IsImage(value) && value->Is(DType::kFloat32) ? value->type.shape[3] : kUnknown;
}

// By how much a node repeats each pixel both ways, or 0. Only a power of two is sure to be exact.
int64_t UpsamplingFactor(const Node& node) {
  if ((!node.Is("nearest_interp_v2") && !node.Is("nearest_interp")) ||
      node.input("OutSize") != nullptr || node.input("SizeTensor") != nullptr ||
      node.input("Scale") != nullptr) {
    return 0;
  }
  const auto& attrs = node.attrs_as<ResizeAttrs>();
  const float scale = attrs.scale.empty() ? attrs.size_scale : attrs.scale[0];
  const bool repeats = attrs.interp_method == InterpMethod::kNearest && !attrs.align_corners &&
                       attrs.data_layout == ImageLayout::kNhwc && attrs.exact_scale.empty() &&
                       (attrs.scale.empty() || attrs.scale.back() == scale);
  for (int64_t factor = 2; repeats && factor <= 64; factor *= 2) {
    if (scale == static_cast<float>(factor)) return factor;
  }
  return 0;
}

// Convolving the terms of a sum apart rounds each before they can cancel. That adds little to the
// error of a term which is a convolution's result, gated or not, but would spoil an exact one.
bool IsConvolved(const Value* term) {
  const Node* node = term->producer;
  if (node != nullptr && node->Is("elementwise_mul")) {
    node = node->input(IsGate(node->input("X")) ? "Y" : "X")->producer;
  }
  return node != nullptr && Convolution::Of(*node).has_value();
}

// Works back from the input of a convolution.
class Pyramid {
 public:
  Pyramid(Node& node, const Convolution& conv) : node_(node), conv_(conv) {
    Node* join = ProducerOf(conv.input);
    const auto has_channels = [](const Value* part) { return ChannelsOf(part) > 0; };
    if (join != nullptr && join->Is("concat") && !join->has_run_time_attrs() &&
        WrapAxis(join->attrs_as<ConcatAttrs>().axis, 4) == 3 &&
        std::all_of(join->inputs[0].begin(), join->inputs[0].end(), has_channels)) {
      nodes_.push_back(join);
      int64_t first = 0;
      for (Value* part : join->inputs[0]) {
        Collect({part, 1, first, ChannelsOf(part)});
        first += ChannelsOf(part);
      }
    } else {
      Collect({conv.input, 1, 0, conv.spec.in_channels});
    }
    std::stable_sort(levels_.begin(), levels_.end(),
                     [](const Level& a, const Level& b) { return a.factor > b.factor; });
  }

  // Compares the input channels that each output pixel multiplies, either way.
  bool Pays() const {
    constexpr double kLevelOverhead = 2;
    double cost = 0;
    for (const Level& level : levels_) {
      const auto area = static_cast<double>(level.factor * level.factor);
      cost += static_cast<double>(ChannelsOf(level.image)) / area + kLevelOverhead;
    }
    const double saving = simd::WinogradSuits(VectorFilter(conv_.spec)) ? 2 : 1;
    return levels_[0].factor > 1 && cost < static_cast<double>(conv_.spec.in_channels) / saving;
  }

  void Fuse(Graph& graph) {
    std::vector<Value*> images;
    std::vector<Value*> filters;
    std::vector<int64_t> factors;
    std::vector<int64_t> parts;
    for (const Level& level : levels_) {
      images.push_back(level.image);
      filters.push_back(FilterOf(graph, level));
      factors.push_back(level.factor);
      parts.push_back(level.first);
    }
    nodes_.push_back(&node_);
    graph.Fuse(nodes_, "pyramid_conv2d",
               {{"Input", images},
                {"Filter", filters},
                {"Bias", {conv_.bias}},
                {"Scale", {conv_.scale}},
                {"Shift", {conv_.shift}}},
               {{"spec", Attribute::Opaque(conv_.spec)},
                {"activation", Attribute::Opaque(conv_.activation)},
                {"factors", factors},
                {"parts", parts}});
  }

 private:
  Node* ProducerOf(const Value* value) const {
    Node* node = value->producer;
    return node != nullptr && !node->stable && node->place == node_.place ? node : nullptr;
  }

  // `level` with another image, if that is an upsampling: then in terms of what was upsampled.
  bool CollectUpsampled(Level level, const Value* image) {
    constexpr int64_t kMaxFactor = 1 << 10;
    Node* node = ProducerOf(image);
    const int64_t factor = node != nullptr ? UpsamplingFactor(*node) : 0;
    if (factor == 0 || level.factor > kMaxFactor || ChannelsOf(image) != level.channels)
      return false;
    nodes_.push_back(node);
    level.image = node->input("X");
    level.factor *= factor;
    Collect(level);
    return true;
  }

  void Collect(Level level) {
    if (CollectUpsampled(level, level.image)) return;
    Node* node = ProducerOf(level.image);
    if (node != nullptr && node->Is("elementwise_add")) {
      for (const auto& [fine, coarse] : {std::pair("X", "Y"), std::pair("Y", "X")}) {
        if (ChannelsOf(node->input(fine)) == level.channels && IsConvolved(node->input(fine)) &&
            CollectUpsampled(level, node->input(coarse))) {
          nodes_.push_back(node);
          level.image = node->input(fine);
          break;
        }
      }
    }
    TakeGate(level);
    TakeMix(level);
    levels_.push_back(level);
  }

  void TakeGate(Level& level) {
    Node* node = ProducerOf(level.image);
    if (node == nullptr || !node->Is("elementwise_mul")) return;
    Value* image = node->input("X");
    Value* gate = node->input("Y");
    if (!IsGate(gate)) std::swap(image, gate);
    if (!IsGate(gate) || ChannelsOf(gate) != level.channels ||
        ChannelsOf(image) != level.channels) {
      return;
    }
    nodes_.push_back(node);
    level.image = image;
    level.gate = gate;
  }

  // A bias would reach the padding too, so only a mix with none is taken.
  void TakeMix(Level& level) {
    Node* node = ProducerOf(level.image);
    std::optional<Convolution> mix = node ? Convolution::Of(*node) : std::nullopt;
    if (!mix) return;
    const Value* residual = std::exchange(mix->residual, nullptr);
    if (!mix->linear() || !mix->expands() || mix->spec.transposed || mix->bias != nullptr ||
        ChannelsOf(mix->input) != mix->spec.in_channels ||
        mix->spec.out_channels != level.channels) {
      return;
    }
    if (residual != nullptr && (level.gate != nullptr || !CollectUpsampled(level, residual)))
      return;
    nodes_.push_back(node);
    level.image = mix->input;
    level.mix = mix->filter;
  }

  // The level's share of the filter, with its mix and its gate multiplied in.
  Value* FilterOf(Graph& graph, const Level& level) const {
    using List = std::vector<int64_t>;
    const auto apply = [&](const char* type, Value* x, const char* attr, const List& list) {
      return graph.Insert(node_, type, {{"X", {x}}}, {{attr, list}});
    };
    const auto combine = [&](const char* type, Value* x, Value* y) {
      return graph.Insert(node_, type, {{"X", {x}}, {"Y", {y}}});
    };
    const ConvSpec& spec = conv_.spec;
    Value* share = graph.Insert(node_, "slice", {{"Input", {conv_.filter}}},
                                {{"axes", List{1}},
                                 {"starts", List{level.first}},
                                 {"ends", List{level.first + level.channels}}});
    Value* filter = apply("reshape2", apply("transpose2", share, "axis", {2, 1, 3, 0}), "shape",
                          {1, spec.y.size, level.channels, spec.x.size * spec.out_channels});
    if (level.mix == nullptr) {
      if (level.gate == nullptr) return filter;
      return combine("elementwise_mul", filter,
                     apply("permute_shape", level.gate, "axis", {0, 1, 3, 2}));
    }
    Value* mix = apply("transpose2", level.mix, "axis", {2, 3, 1, 0});
    if (level.gate != nullptr) mix = combine("elementwise_mul", mix, level.gate);
    return combine("matmul_v2", mix, filter);
  }

  Node& node_;
  const Convolution& conv_;
  std::vector<Level> levels_;
  std::vector<Node*> nodes_;
};

}  // namespace

void ConvolveBeforeUpsampling(Graph& graph) {
  graph.ForEach("packed_conv2d", [&](Node& node) {
    const Convolution conv = *Convolution::Of(node);
    const ConvSpec& spec = conv.spec;
    if (node.place.is_gpu() || conv.residual != nullptr || spec.transposed || spec.groups != 1 ||
        spec.y.stride != 1 || spec.x.stride != 1 || ChannelsOf(conv.input) != spec.in_channels) {
      return;
    }
    if (Pyramid pyramid(node, conv); pyramid.Pays()) pyramid.Fuse(graph);
  });
}

}  // namespace lode::kernels
