// Turns a product with a matrix, and the elementwise ops that follow it, into one linear op.
#include <map>
#include <tuple>

#include "ops/elementwise/rewrites/activation.h"
#include "ops/elementwise/rewrites/match_arithmetic.h"
#include "ops/linalg/args.h"
#include "ops/passes.h"
#include "ops/simd/matmul/gemm.h"

namespace lode::kernels {
namespace {

// Takes in the ops after a product, in the order in which an epilogue does them.
class LinearChain {
 public:
  explicit LinearChain(Node& product) : pattern_(product) {
    bias = TakeBias();
    residual = TakeResidual();
    TakeActivation();
    TakeAffine();
    if (residual == nullptr) {
      residual = TakeResidual();
      attrs["residual_last"] = true;
    }
  }

  const std::vector<Node*>& nodes() const { return pattern_.nodes(); }

  Value* bias = nullptr;
  Value* residual = nullptr;
  AttrMap attrs;

 private:
  Value* result() const { return pattern_.last().output(); }
  Node* Next() const { return Graph::SoleReader(pattern_.last()); }
  Node* NextAddition() const {
    Node* next = Next();
    return next != nullptr && next->Is("elementwise_add") ? next : nullptr;
  }

  Value* TakeBias() {
    Node* add = NextAddition();
    Value* other = add != nullptr ? ColumnOperand(*add, result()) : nullptr;
    if (other != nullptr) pattern_.Extend(*add);
    return other;
  }

  Value* TakeResidual() {
    Node* add = NextAddition();
    if (add == nullptr || !Interchangeable(*add->output(), *result())) return nullptr;
    const bool first = add->input("X") == result();
    Value* other = add->input(first ? "Y" : "X");
    const int64_t axis = add->attrs_as<BinaryAttrs>().axis;
    // The sum has the LoD of its first input, and the fused op that of the product.
    if (!first && !result()->type.lod.empty()) return nullptr;
    if ((axis != -1 && axis != 0) || !Compatible(other->type.shape, result()->type.shape)) {
      return nullptr;
    }
    pattern_.Extend(*add);
    return other;
  }

  void TakeActivation() {
    Node* next = Next();
    const std::optional<simd::Activation> activation = next ? ActivationOf(*next) : std::nullopt;
    if (!activation) return;
    attrs["activation"] = Attribute::Opaque(*activation);
    pattern_.Extend(*next);
  }

  void TakeAffine() {
    Node* next = Next();
    const std::optional<Affine> affine = next ? AffineOf(*next) : std::nullopt;
    if (!affine || !affine->exact) return;
    attrs["scale"] = affine->scale;
    attrs["shift"] = affine->shift;
    pattern_.Extend(*next);
  }

  Pattern pattern_;
};

}  // namespace

void FuseLinear(Graph& graph) {
  std::map<std::tuple<Value*, bool, Precision>, Value*> packed;  // Layers may share their weights.
  graph.ForEach("matmul_v2", [&](Node& node) {
    const auto [trans_x, trans_y] = node.attrs_as<MatmulAttrs>();
    Value* weight = node.input("Y");
    if (node.stable || trans_x || !weight->Is(DType::kFloat32, 2) || !node.output()->typed) return;
    LinearChain chain(node);
    const Shape& shape = weight->type.shape;
    const bool has_elements = ByteSize(DType::kFloat32, shape).value_or(0) > 0;
    const bool packs = weight->stable && has_elements && node.place == CPUPlace();
    if (packs) {
      node.precision = simd::PrecisionFor(shape[trans_y ? 1 : 0], shape[trans_y ? 0 : 1],
                                          graph.PrecisionOf(chain.nodes()));
      Value*& matrix = packed[{weight, trans_y, node.precision}];
      if (matrix == nullptr) {
        matrix = graph.Insert(
            node, "pack_matrix", {{"X", {weight}}},
            {{"transposed", trans_y}, {"precision", Attribute::Opaque(node.precision)}});
        if (matrix->producer != nullptr) matrix->producer->precision = node.precision;
      }
      chain.attrs["packed_from"] = std::vector<int64_t>(shape.begin(), shape.end());
      chain.attrs["precision"] = Attribute::Opaque(node.precision);
      weight = matrix;
    } else if (chain.nodes().size() == 1) {
      return;
    }
    chain.attrs["transposed"] = trans_y;
    graph.Fuse(chain.nodes(), "linear",
               {{"X", {node.input("X")}},
                {"Weight", {weight}},
                {"Bias", {chain.bias}},
                {"Residual", {chain.residual}}},
               chain.attrs);
  });
}

}  // namespace lode::kernels
