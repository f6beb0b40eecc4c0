#include "ops/elementwise/rewrites/match_arithmetic.h"

#include <cmath>

#include "ops/elementwise/args.h"
#include "ops/elementwise/kernels/broadcast.h"

namespace lode::kernels {
namespace {

std::optional<double> ConstantScalar(const Value& value) {
  const bool scalar = value.source == Value::Source::kConstant && value.Is(DType::kFloat32) &&
                      value.type.numel() == 1;
  return scalar ? std::optional<double>(value.constant.values<float>()[0]) : std::nullopt;
}

bool IsPowerOfTwo(double factor) {
  int exponent = 0;
  return IsModerate(factor) && std::abs(std::frexp(factor, &exponent)) == 0.5;
}

std::optional<Affine> UncheckedAffineOf(const Node& node) {
  if (node.Is("scale")) {
    const auto& [scale, bias, bias_after_scale] = node.attrs_as<ScaleAttrs>();
    if (bias_after_scale) return Affine{node.input("X"), scale, bias};
    return Affine{node.input("X"), scale, double{bias} * scale, bias == 0 || IsPowerOfTwo(scale)};
  }
  if (!node.def->type.starts_with("elementwise_")) return std::nullopt;
  const std::optional<double> right = ConstantScalar(*node.input("Y"));
  const std::optional<double> number = right ? right : ConstantScalar(*node.input("X"));
  if (!number) return std::nullopt;
  Value* x = node.input(right ? "X" : "Y");
  if (node.Is("elementwise_add")) return Affine{x, 1, *number};
  if (node.Is("elementwise_sub")) return right ? Affine{x, 1, -*number} : Affine{x, -1, *number};
  if (node.Is("elementwise_mul")) return Affine{x, *number};
  if (node.Is("elementwise_div") && right) return Affine{x, 1 / *number, 0, IsPowerOfTwo(*number)};
  return std::nullopt;
}

}  // namespace

std::optional<Affine> Affine::After(const Affine& inner) const {
  const Affine both = {inner.x, scale * inner.scale, scale * inner.shift + shift, /*exact=*/false};
  if ((shift != 0 && inner.shift != 0) || !IsModerate(both.scale)) return std::nullopt;
  return both;
}

bool IsModerate(double factor) { return std::abs(factor) >= 0x1p-8 && std::abs(factor) <= 0x1p8; }

std::optional<Affine> AffineOf(const Node& node) {
  if (node.has_run_time_attrs()) return std::nullopt;
  const std::optional<Affine> affine = UncheckedAffineOf(node);
  const bool usable = affine && Interchangeable(*node.output(), *affine->x) &&
                      std::isfinite(static_cast<float>(affine->scale)) &&
                      std::isfinite(static_cast<float>(affine->shift));
  return usable ? affine : std::nullopt;
}

bool Interchangeable(const Value& result, const Value& input) {
  return input.Is(DType::kFloat32) && result.Is(DType::kFloat32, input.type.rank()) &&
         result.type.lod.levels() == input.type.lod.levels();
}

bool IsPlainMatrices(const Value* value) {
  return value->Is(DType::kFloat32) && value->type.rank() >= 2 && value->type.lod.empty();
}

Value* ColumnOperand(const Node& binary, const Value* value) {
  const bool first = binary.input("X") == value;
  Value* other = binary.input(first ? "Y" : "X");
  if (!Interchangeable(*binary.output(), *value) || (!first && !value->type.lod.empty())) {
    return nullptr;
  }
  const Shape& shape = other->type.shape;
  const int rank = value->type.rank();
  const int start = BroadcastStart(rank, shape.rank(), binary.attrs_as<BinaryAttrs>().axis);
  const bool fits = shape.rank() > 0 && start + shape.rank() == rank && shape.known() &&
                    shape.numel() == shape.back() && shape.back() == value->type.shape.back();
  return fits ? other : nullptr;
}

void Bypass(Graph& graph, Node& identity, Value* input) {
  // A result that leaves the graph needs bytes of its own.
  const bool shared = input->producer == nullptr || input->stable || input->exports > 0;
  if (identity.output()->exports > 0 && shared) {
    graph.Fuse({&identity}, "assign", {{"X", {input}}});
  } else {
    graph.Replace(identity.output(), input);
  }
}

bool Pattern::Take(Node* node) {
  if (node == nullptr || full() || node->place != last().place || node->has_run_time_attrs())
    return false;
  nodes_.insert(nodes_.begin(), node);
  return true;
}

Node* Pattern::Producer(const Value* value, std::string_view type) {
  const bool found = value != nullptr && value->Is(DType::kFloat32) && value->producer != nullptr &&
                     value->producer->Is(type) && Take(value->producer);
  return found ? value->producer : nullptr;
}

Affine Pattern::Unwind(Value* value, const Value* stop) {
  Affine whole = {value};
  while (whole.x != nullptr && whole.x != stop && whole.x->producer != nullptr) {
    const std::optional<Affine> inner = AffineOf(*whole.x->producer);
    const std::optional<Affine> both = inner ? whole.After(*inner) : std::nullopt;
    if (!both || !Take(whole.x->producer)) break;
    whole = *both;
  }
  return whole;
}

Value* Pattern::BaseOfPower(const Value* value, int exponent) {
  const Node* node = nullptr;
  if ((node = Producer(value, "pow")) != nullptr) {
    return node->attrs_as<UnaryAttrs>().factor == exponent ? node->input("X") : nullptr;
  }
  if ((node = Producer(value, "elementwise_pow")) != nullptr) {
    const bool matches =
        ConstantScalar(*node->input("Y")) == exponent && Interchangeable(*value, *node->input("X"));
    return matches ? node->input("X") : nullptr;
  }
  if (exponent != 2) return nullptr;
  if ((node = Producer(value, "square")) != nullptr) return node->input("X");
  node = Producer(value, "elementwise_mul");
  return node != nullptr && node->input("X") == node->input("Y") ? node->input("X") : nullptr;
}

}  // namespace lode::kernels
