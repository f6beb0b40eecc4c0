// Joins arithmetic with constant numbers into one scale, and removes ops that change nothing.
#include <cmath>

#include "ops/elementwise/rewrites/activation.h"
#include "ops/elementwise/rewrites/match_arithmetic.h"
#include "ops/passes.h"

namespace lode::kernels {
namespace {

bool ChangesNothing(const Node& node) {
  if (node.Is("cast")) return node.input("X")->Is(node.attrs_as<CastAttrs>().out_dtype);
  if (node.Is("sum")) return node.inputs[0].size() == 1 && node.output()->typed;
  if (!node.Is("scale") || node.has_run_time_attrs() || !node.output()->typed) return false;
  return node.attrs_as<ScaleAttrs>().scale == 1 && node.attrs_as<ScaleAttrs>().bias == 0;
}

// The attributes of one scale op that gives the very bits of `inner` followed by `outer`.
std::optional<AttrMap> AsOneScale(const Affine& inner, const Affine& outer) {
  if (!inner.exact || !outer.exact) return std::nullopt;
  if (inner.shift == 0 && (std::abs(inner.scale) == 1 || std::abs(outer.scale) == 1)) {
    return AttrMap{{"scale", inner.scale * outer.scale}, {"bias", outer.shift}};
  }
  if (inner.scale == 1 && outer.shift == 0) {
    return AttrMap{{"scale", outer.scale}, {"bias", inner.shift}, {"bias_after_scale", false}};
  }
  return std::nullopt;
}

}  // namespace

void MergeScales(Graph& graph) {
  graph.ForEach([&](Node& node) {
    if (ChangesNothing(node)) return Bypass(graph, node, node.input("X"));
    const std::optional<Affine> outer = AffineOf(node);
    if (!outer) return;
    Node* before = outer->x->producer;
    if (before == nullptr || Graph::SoleReader(*before) != &node) return;
    if (before->origins.size() >= Pattern::kMaxNodes) return;  // Each merger copies them.
    const std::optional<Affine> inner = AffineOf(*before);
    const std::optional<AttrMap> both = inner ? AsOneScale(*inner, *outer) : std::nullopt;
    if (both) graph.Fuse({before, &node}, "scale", {{"X", {inner->x}}}, *both);
  });
}

}  // namespace lode::kernels
