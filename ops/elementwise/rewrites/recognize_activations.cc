// Finds the activations that a program spells out in simpler ops.
#include <cmath>
#include <numbers>

#include "ops/elementwise/rewrites/activation.h"
#include "ops/elementwise/rewrites/match_arithmetic.h"
#include "ops/passes.h"

namespace lode::kernels {
namespace {

// Programs hold their constants as floats, and some write only seven digits.
bool Close(double a, double b) { return std::abs(a - b) <= 1e-6 * std::abs(b); }

// An op that gives x * gate(x), but for a factor.
struct Gated {
  const char* type;
  AttrMap attrs;
  double factor;
};

// Whether `value` is sqrt(2 / pi) * (x + 0.044715 x^3).
bool IsGeluPolynomial(Pattern& pattern, Value* value, const Value* x) {
  const Affine outer = pattern.Unwind(value);
  const Node* sum = pattern.Producer(outer.x, "elementwise_add");
  if (sum == nullptr || outer.shift != 0 || !Close(outer.scale, std::sqrt(2 / std::numbers::pi))) {
    return false;
  }
  const bool x_first = sum->input("X") == x;
  const Affine cubic = pattern.Unwind(sum->input(x_first ? "Y" : "X"));
  return (x_first || sum->input("Y") == x) && cubic.shift == 0 && Close(cubic.scale, 0.044715) &&
         pattern.BaseOfPower(cubic.x, 3) == x;
}

// `factor * x * gate` as one op, if the gate is a known function of x.
std::optional<Gated> MatchGate(Pattern& pattern, Value* x, Value* gate, double factor) {
  const Affine outer = pattern.Unwind(gate);
  if (outer.x->producer == nullptr) return std::nullopt;
  const Node* node = pattern.Producer(outer.x, outer.x->producer->def->type);
  if (node == nullptr) return std::nullopt;
  factor *= outer.scale;
  if (node->Is("tanh") && outer.shift == outer.scale) {
    if (!IsGeluPolynomial(pattern, node->input("X"), x)) return std::nullopt;
    return Gated{"gelu", {{"approximate", true}}, 2 * factor};
  }
  if (node->Is("tanh") && outer.shift == 0) {
    const Node* softplus = pattern.Producer(node->input("X"), "softplus");
    if (softplus == nullptr || softplus->input("X") != x) return std::nullopt;
    const auto& attrs = softplus->attrs_as<UnaryAttrs>();
    if (attrs.beta != 1) return std::nullopt;
    return Gated{"mish", {{"threshold", attrs.threshold}}, factor};
  }
  const std::optional<simd::Activation> f = ActivationOf(*node);
  if (!f && !node->Is("erf")) return std::nullopt;
  const Affine inner = pattern.Unwind(node->input("X"), x);
  if (inner.x != x) return std::nullopt;
  if (!f) {
    const bool gelu = outer.shift == outer.scale && inner.shift == 0 &&
                      Close(inner.scale, 1 / std::numbers::sqrt2);
    return gelu ? std::optional(Gated{"gelu", {}, 2 * factor}) : std::nullopt;
  }
  if (outer.shift != 0) return std::nullopt;
  using Kind = simd::Activation::Kind;
  if (f->kind == Kind::kSigmoid && inner.shift == 0) {
    return Gated{"swish", {{"beta", inner.scale}}, factor};
  }
  const std::optional<Affine> ramp = Affine{nullptr, f->alpha, f->beta}.After(inner);
  const bool clipped = f->kind == Kind::kClip || f->kind == Kind::kHardSigmoid;
  if (!clipped || f->low != 0 || !ramp || !(ramp->scale > 0 && factor > 0)) return std::nullopt;
  return Gated{"hard_swish",
               {{"threshold", f->high / ramp->scale},
                {"scale", 1 / (factor * ramp->scale)},
                {"offset", ramp->shift / ramp->scale}},
               1};
}

// Replaces `product`, of `multiple` and `gate`, if the first is a multiple of some x that the
// second is a function of.
void FuseGatedProduct(Graph& graph, Node& product, Value* multiple, Value* gate) {
  Pattern start(product);
  double factor = 1;
  while (Node* next = Graph::SoleReader(start.last())) {
    const std::optional<Affine> affine = AffineOf(*next);
    if (!affine || affine->shift != 0 || !IsModerate(factor * affine->scale) || start.full()) break;
    factor *= affine->scale;
    start.Extend(*next);
  }
  for (Value* x = multiple; Interchangeable(*product.output(), *x);) {
    Pattern pattern = start;
    const Affine scaled = pattern.Unwind(multiple, x);
    if (scaled.x != x || scaled.shift != 0) return;
    if (const std::optional<Gated> op = MatchGate(pattern, x, gate, factor * scaled.scale)) {
      if (Close(op->factor, 1)) {
        graph.Fuse(pattern.nodes(), op->type, {{"X", {x}}}, op->attrs);
      } else {
        Value* unscaled = graph.Insert(product, op->type, {{"X", {x}}}, op->attrs);
        graph.Fuse(pattern.nodes(), "scale", {{"X", {unscaled}}}, {{"scale", op->factor}});
      }
      return;
    }
    const std::optional<Affine> earlier = x->producer ? AffineOf(*x->producer) : std::nullopt;
    if (!earlier) return;
    x = earlier->x;
  }
}

}  // namespace

void RecognizeActivations(Graph& graph) {
  graph.ForEach("elementwise_mul", [&](Node& node) {
    FuseGatedProduct(graph, node, node.input("X"), node.input("Y"));
    if (!node.dead) FuseGatedProduct(graph, node, node.input("Y"), node.input("X"));
  });
}

}  // namespace lode::kernels
