#include "ops/linalg/kernels/linear.h"

#include <algorithm>
#include <cmath>

#include "ops/elementwise/kernels/broadcast.h"
#include "ops/elementwise/kernels/optional.h"
#include "ops/linalg/kernels/matmul.h"
#include "ops/simd/matmul/packed_weights.h"

namespace lode::kernels {
namespace {

// The sizes and strides of a matrix of weights, after any transposition.
struct WeightMatrix {
  WeightMatrix(const Shape& stored, bool transposed)
      : depth(stored[transposed ? 1 : 0]),
        columns(stored[transposed ? 0 : 1]),
        row_stride(transposed ? 1 : columns),
        column_stride(transposed ? depth : 1) {}

  simd::MatrixView View(const Operand& weight) const {
    return {weight.as<float>(), row_stride, column_stride};
  }
  int64_t PackedBytes(Precision precision) const {
    return simd::PackedWeights::ByteSize(simd::PackedMatrixSize(depth, columns, precision));
  }

  int64_t depth;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
};

Shape StoredShape(const LinearArgs& op) {
  return op.attrs.packed_from.empty() ? op.weight.shape : Shape(op.attrs.packed_from);
}

void MultiplyByWeight(const LinearArgs& op, const simd::GemmShape& sizes, float* out,
                      const simd::Epilogue& epilogue) {
  const simd::MatrixView x = {op.x.as<float>(), sizes.k};
  if (op.attrs.packed_from.empty()) {
    const WeightMatrix matrix(op.weight.shape, op.attrs.transposed);
    simd::GemmUnpacked(sizes, x, matrix.View(op.weight), out, sizes.n, epilogue);
  } else {
    const auto& packed = simd::PackedWeights::At(op.weight.data);
    simd::Gemm(sizes, x, {packed.panels(), packed.precision, packed.finite}, out, sizes.n,
               epilogue);
  }
}

}  // namespace

absl::Status Infer(const PackMatrixArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("X", op.x, 2));
  const WeightMatrix matrix(op.x.shape, op.attrs.transposed);
  op.out.dtype = DType::kUInt8;
  op.out.shape = {op.x.shape.known() ? matrix.PackedBytes(op.attrs.precision) : kUnknown};
  return absl::OkStatus();
}

absl::Status RunCpu(const PackMatrixArgs& op) {
  const WeightMatrix matrix(op.x.shape, op.attrs.transposed);
  auto& packed = simd::PackedWeights::Create(op.out.data, op.attrs.precision);
  simd::PackMatrix(matrix.View(op.x), matrix.depth, matrix.columns, packed.panels(),
                   packed.precision);
  const auto* weights = op.x.as<float>();
  packed.finite =
      std::all_of(weights, weights + op.x.numel(), [](float w) { return std::isfinite(w); });
  return absl::OkStatus();
}

LinearProduct::LinearProduct(const LinearArgs& op) {
  const WeightMatrix matrix(StoredShape(op), op.attrs.transposed);
  const int last = op.x.rank() - 1;
  sizes = {op.x.shape.Product(0, last), matrix.depth, matrix.columns};
  shape = op.x.shape.With(last, matrix.columns);
}

absl::Status Infer(const LinearArgs& op) {
  const Shape stored = StoredShape(op);
  LODE_REQUIRE(stored.rank() == 2, "the weights have shape ", stored, ", but must be a matrix");
  LODE_REQUIRE(
      op.attrs.packed_from.empty() ||
          Compatible(op.weight.numel(),
                     WeightMatrix(stored, op.attrs.transposed).PackedBytes(op.attrs.precision)),
      "the weights do not have the shape ", stored, " that the program declares");
  LODE_RETURN_IF_ERROR(InferMatmul(op.x, stored, {.trans_y = op.attrs.transposed}, op.out));
  LODE_REQUIRE(op.bias == nullptr || Compatible(op.bias->numel(), op.out.shape.back()),
               "the bias has shape ", op.bias->shape, ", but the product has shape ", op.out.shape);
  if (op.residual == nullptr) return absl::OkStatus();
  return InferBroadcast(Shape(op.out.shape), op.residual->shape, -1, op.out.shape);
}

absl::Status RunCpu(const LinearArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  const LinearProduct product(op);
  const LinearAttrs& attrs = op.attrs;
  simd::Epilogue epilogue = {.bias = ElementsOrNull<float>(op.bias),
                             .activation = attrs.activation,
                             .scale = attrs.scale,
                             .shift = attrs.shift,
                             .residual = ElementsOrNull<float>(op.residual),
                             .residual_last = attrs.residual_last};
  float* out = op.out.as<float>();
  if (op.residual == nullptr || op.residual->shape == product.shape) {
    MultiplyByWeight(op, product.sizes, out, epilogue);
    return absl::OkStatus();
  }
  // Only now that sizes are known does it turn out that the residual broadcasts.
  auto* sums = op.scratch.Take<float>(product.shape.numel());
  epilogue.residual = nullptr;
  MultiplyByWeight(op, product.sizes, sums,
                   attrs.residual_last ? epilogue : simd::Epilogue{.bias = epilogue.bias});
  CombinePairs(simd::Arithmetic::kAdd, {product.shape, op.residual->shape}, sums,
               op.residual->as<float>(), out,
               attrs.residual_last ? simd::Activation{} : attrs.activation);
  if (!attrs.residual_last) {
    simd::Activate(simd::Activation::Affine(attrs.scale, attrs.shift), out, out, op.out.numel());
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
