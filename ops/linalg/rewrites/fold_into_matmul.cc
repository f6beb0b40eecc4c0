// Folds the transpositions and scales around a product into its strides and its epilogue.
#include <algorithm>
#include <vector>

#include "ops/elementwise/rewrites/match_arithmetic.h"
#include "ops/linalg/args.h"
#include "ops/passes.h"
#include "ops/shape/args.h"

namespace lode::kernels {
namespace {

class MatmulFolder {
 public:
  struct Side {
    Value* value;
    std::vector<int64_t> order;
  };

  explicit MatmulFolder(Node& product) : nodes_{&product} {}

  Side FoldInput(Value* value) {
    Side side = {value, {}};
    for (const Node* reader = nodes_.back(); side.value->producer != nullptr;) {
      Node& node = *side.value->producer;
      if (Graph::SoleReader(node) != reader || node.stable || !Fold(node, 2, side)) break;
      nodes_.insert(nodes_.begin(), &node);
      reader = &node;
    }
    return side;
  }

  std::vector<int64_t> FoldOutput() {
    Side side = {nullptr, {}};
    for (Node* next = nullptr;
         (next = Graph::SoleReader(*nodes_.back())) && MayFollow(*next) && Fold(*next, 1, side);) {
      nodes_.push_back(next);
    }
    return side.order;
  }

  const std::vector<Node*>& nodes() const { return nodes_; }
  double scale() const { return scale_; }

 private:
  // A product of whole numbers is exact, and so must its quotient be, which may be rounded down.
  // The last bit of the scores that go into a softmax is of no account.
  bool MayFollow(const Node& node) const {
    const std::optional<Affine> affine = AffineOf(node);
    if (!affine || (affine->exact && scale_ == 1)) return true;
    const Node* next = Graph::SoleReader(node);
    if (next != nullptr && next->Is("elementwise_add")) next = Graph::SoleReader(*next);
    return next != nullptr && next->Is("softmax");
  }

  // Takes in a scale, or a side's only transposition if that leaves the dense axis among the last
  // `dense_within`. Sets the side's value to the node's input.
  bool Fold(const Node& node, int dense_within, Side& side) {
    if (const std::optional<Affine> affine = AffineOf(node)) {
      if (affine->shift != 0 || !IsModerate(affine->scale) || !IsModerate(scale_ * affine->scale)) {
        return false;
      }
      scale_ *= affine->scale;
      side.value = affine->x;
      return true;
    }
    if (!node.Is("transpose2") || !side.order.empty() || !node.output()->typed) return false;
    std::vector<int64_t> order = node.attrs_as<TransposeAttrs>().axis;
    const int rank = node.output()->type.rank();
    for (int64_t& axis : order) axis = WrapAxis(axis, rank);
    if (std::ssize(order) != rank ||
        std::count(order.end() - dense_within, order.end(), rank - 1) == 0) {
      return false;
    }
    side = {node.input("X"), order};
    return true;
  }

  std::vector<Node*> nodes_;
  double scale_ = 1;
};

}  // namespace

void FoldIntoMatmul(Graph& graph) {
  graph.ForEach("matmul_v2", [&](Node& node) {
    if (!IsPlainMatrices(node.input("X")) || !IsPlainMatrices(node.input("Y"))) return;
    MatmulFolder folder(node);
    const MatmulFolder::Side x = folder.FoldInput(node.input("X"));
    const MatmulFolder::Side y = folder.FoldInput(node.input("Y"));
    const std::vector<int64_t> out_order = folder.FoldOutput();
    if (folder.nodes().size() == 1) return;
    const auto [trans_x, trans_y] = node.attrs_as<MatmulAttrs>();
    graph.Fuse(folder.nodes(), "strided_matmul", {{"X", {x.value}}, {"Y", {y.value}}},
               {{"trans_x", trans_x},
                {"trans_y", trans_y},
                {"x_order", x.order},
                {"y_order", y.order},
                {"out_order", out_order},
                {"scale", folder.scale()}});
  });
}

}  // namespace lode::kernels
