// Joins a product, an optional mask, a softmax and another product into one attention op.
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "ops/elementwise/args.h"
#include "ops/elementwise/rewrites/match_arithmetic.h"
#include "ops/linalg/args.h"
#include "ops/passes.h"
#include "ops/reduce/args.h"

namespace lode::kernels {
namespace {

// A product of either kind, with its `trans` attributes worked into its orders.
std::optional<StridedMatmulAttrs> ProductOf(const Node* node) {
  if (node == nullptr || (!node->Is("matmul_v2") && !node->Is("strided_matmul")) ||
      !IsPlainMatrices(node->input("X")) || !IsPlainMatrices(node->input("Y"))) {
    return std::nullopt;
  }
  StridedMatmulAttrs attrs;
  if (node->Is("matmul_v2")) {
    attrs = {node->attrs_as<MatmulAttrs>().trans_x, node->attrs_as<MatmulAttrs>().trans_y};
  } else {
    attrs = node->attrs_as<StridedMatmulAttrs>();
  }
  const auto swap_last_two = [](std::vector<int64_t>& order, int rank) {
    if (order.empty()) {
      order.resize(rank);
      std::iota(order.begin(), order.end(), 0);
    }
    std::swap(order[rank - 2], order[rank - 1]);
  };
  if (attrs.trans_x) swap_last_two(attrs.x_order, node->input("X")->type.rank());
  if (attrs.trans_y) swap_last_two(attrs.y_order, node->input("Y")->type.rank());
  return attrs;
}

}  // namespace

void FuseAttention(Graph& graph) {
  graph.ForEach([&](Node& first) {
    const std::optional<StridedMatmulAttrs> scores = ProductOf(&first);
    if (!scores || !scores->out_order.empty() || first.place != CPUPlace()) return;
    std::vector<Node*> chain = {&first};
    Node* next = Graph::SoleReader(first);
    Value* mask = nullptr;
    if (next != nullptr && next->Is("elementwise_add") &&
        next->attrs_as<BinaryAttrs>().axis == -1) {
      mask = next->input(next->input("X") == first.output() ? "Y" : "X");
      chain.push_back(next);
      next = Graph::SoleReader(*next);
    }
    if (next == nullptr || !next->Is("softmax") || !IsPlainMatrices(next->output())) return;
    const int rank = next->output()->type.rank();
    if (WrapAxis(next->attrs_as<NormalizeAttrs>().axis, rank) != rank - 1) return;
    Node* last = Graph::SoleReader(*next);
    const std::optional<StridedMatmulAttrs> mix = ProductOf(last);
    if (!mix || !mix->x_order.empty() || last->input("X") != next->output()) return;
    chain.insert(chain.end(), {next, last});
    graph.Fuse(chain, "attention",
               {{"Query", {first.input("X")}},
                {"Key", {first.input("Y")}},
                {"Value", {last->input("Y")}},
                {"Mask", {mask}}},
               {{"query_order", scores->x_order},
                {"key_order", scores->y_order},
                {"value_order", mix->y_order},
                {"out_order", mix->out_order},
                {"scale", scores->scale},
                {"out_scale", mix->scale}});
  });
}

}  // namespace lode::kernels
