// Finding float32 arithmetic in a graph, for rewrites.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "framework/graph/graph.h"

namespace lode::kernels {

// x * scale + shift.
struct Affine {
  // This applied to the result of `inner`, as one step. None if both shift, since the sum of two
  // shifts loses the smaller, which is all that is left where the larger cancels x.
  std::optional<Affine> After(const Affine& inner) const;

  Value* x;
  double scale = 1;
  double shift = 0;
  // Whether multiplying and then adding, in float32, gives the very bits that the program does.
  // It does not for a division, or for a sum that the program takes before the product.
  bool exact = true;
};

// What a scale op does, or arithmetic with a constant scalar.
std::optional<Affine> AffineOf(const Node& node);

// Whether a factor is near enough to 1 to move across other arithmetic. An extreme one is there to
// keep that arithmetic from overflowing or vanishing.
bool IsModerate(double factor);

// Whether both are float32 of one rank and LoD depth, so that an elementwise op on `input` can
// stand for `result`.
bool Interchangeable(const Value& result, const Value& input);

// Whether it is float32 of rank 2 or more, with no LoD.
bool IsPlainMatrices(const Value* value);

// The input of a binary op that is not `value`, if it has one element for each position on the last
// axis of `value`, and leaves it its shape and LoD. Else null.
Value* ColumnOperand(const Node& binary, const Value* value);

// Lets the readers of a node that changes nothing read its input.
void Bypass(Graph& graph, Node& identity, Value* input);

// Gathers the nodes that one op is to replace, working back from the last. All are on its place.
// Those that others read too stay in the graph.
class Pattern {
 public:
  // Well beyond any real pattern. It keeps matching linear in the length of a chain of ops.
  static constexpr size_t kMaxNodes = 64;

  explicit Pattern(Node& last) : nodes_{&last} {}

  Node& last() const { return *nodes_.back(); }
  const std::vector<Node*>& nodes() const { return nodes_; }  // For Graph::Fuse.
  bool full() const { return nodes_.size() >= kMaxNodes; }
  void Extend(Node& reader) { nodes_.push_back(&reader); }

  // These take null for a value that an earlier step did not find.

  // The node that made `value`, if it is of this type and all its attributes are known.
  Node* Producer(const Value* value, std::string_view type);
  // `value` in terms of what went into the affine ops that made it, going no further than `stop`.
  Affine Unwind(Value* value, const Value* stop = nullptr);
  // What was raised to the power 2 or 3 to give `value`, or null.
  Value* BaseOfPower(const Value* value, int exponent);

 private:
  bool Take(Node* node);

  std::vector<Node*> nodes_;
};

}  // namespace lode::kernels
