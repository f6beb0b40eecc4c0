// A convolution as rewrites take it apart and put it together again.
#pragma once

#include <optional>
#include <vector>

#include "framework/graph/graph.h"
#include "ops/vision/args.h"

namespace lode::kernels {

struct Convolution {
  // Of a packed_conv2d, or of a plain convolution that can become one.
  static std::optional<Convolution> Of(const Node& node);

  // Whether nothing follows the sums and the bias.
  bool linear() const {
    return activation.kind == simd::Activation::Kind::kIdentity && scale == nullptr &&
           shift == nullptr && residual == nullptr && grid == nullptr;
  }
  // Whether it only mixes each pixel's channels into more.
  bool expands() const {
    return spec.pointwise() && spec.groups == 1 && spec.in_channels < spec.out_channels;
  }
  // Whether other weights can be folded into these at no cost to each call.
  bool foldable() const { return filter->stable && (bias == nullptr || bias->stable); }

  // As Graph::Insert and Graph::Fuse.
  Value* Insert(Graph& graph, Node& anchor) const;
  Value* Replace(Graph& graph, const std::vector<Node*>& chain) const;

  // `filter` times `factors`, which are for all the channels of one side or for each.
  Value* ScaledFilter(Graph& graph, Node& anchor, Value* factors, bool of_inputs) const;

  // The bias that does the work of adding `shifts` to the input, where there is no padding.
  Value* ShiftedBias(Graph& graph, Node& anchor, Value* shifts) const;

  Value* input = nullptr;
  Value* filter = nullptr;  // As in a program, until the pass pack_filters packs it.
  Value* bias = nullptr;
  Value* scale = nullptr;
  Value* shift = nullptr;
  Value* residual = nullptr;
  ConvSpec spec = {};
  simd::Activation activation = {};
  bool residual_last = false;
  Value* grid = nullptr;
};

}  // namespace lode::kernels
