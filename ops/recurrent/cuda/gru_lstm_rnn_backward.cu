#include "ops/recurrent/cuda/layer_steps.h"
#include "ops/recurrent/cuda/layer_steps_backward.h"
#include "ops/reduce/cuda/partial_sums.h"
#include "ops/sequence/cuda/lengths.h"

namespace lode::kernels {
namespace {

// One of the strides is 1. If both are, the matrix is a single row or column.
cuda::Matrix<const float> ForBlas(StridedMatrix<const float> matrix, int64_t columns) {
  const bool row_major = matrix.column_stride == 1 && matrix.row_stride >= columns;
  return {matrix.data, row_major ? matrix.row_stride : matrix.column_stride, 0, !row_major};
}

class GpuLayerKernels final : public LayerKernels<float> {
 public:
  GpuLayerKernels(Scratch& scratch, cuda::Context& gpu)
      : LayerKernels(Side::kDevice, scratch), gpu_(gpu) {}

  absl::Status CheckLengths(const Sequences& sequences) override {
    return ReportBadLengths(sequences, gpu_);
  }

  absl::Status Zero(float* data, int64_t count) override {
    return gpu_.Zero(data, count * sizeof(float));
  }

  absl::Status CopySteps(const Sequences& sequences, int64_t width, const float* from,
                         float* to) override {
    return gpu_.ForEach(sequences.count * sequences.steps * width, [=] __device__(int64_t i) {
      const auto [row, column] = cuda::Divide(i, width);
      const auto [step, s] = cuda::Divide(row, sequences.count);
      const int64_t at = sequences.Row(s, step) * width + column;
      if (step < sequences.Length(s)) to[at] = from[at];
    });
  }

  absl::Status Project(const InputProjection<float>& p) override {
    LODE_RETURN_IF_ERROR(gpu_.ForEach(p.rows * p.columns, [=] __device__(int64_t i) {
      p.out[i] = p.bias[cuda::Divide(i, p.columns).remainder];
    }));
    return Multiply({p.rows, p.depth, p.columns}, {p.in, p.depth}, {p.weights, 1, p.depth},
                    {p.out, p.columns}, /*accumulate=*/true);
  }

  absl::Status Multiply(const simd::GemmShape& shape, StridedMatrix<const float> a,
                        StridedMatrix<const float> b, StridedMatrix<float> c,
                        bool accumulate) override {
    if (c.column_stride != 1) {
      return Multiply({shape.n, shape.k, shape.m}, b.Transposed(), a.Transposed(), c.Transposed(),
                      accumulate);
    }
    return gpu_.Multiply({.rows = shape.m,
                          .columns = shape.n,
                          .depth = shape.k,
                          .a = ForBlas(a, shape.k),
                          .b = ForBlas(b, shape.n),
                          .out = {c.data, c.row_stride},
                          .accumulate = accumulate});
  }

  absl::Status SumColumns(const float* matrix, int64_t rows, int64_t columns,
                          float* sums) override {
    return SumColumnsOnGpu(matrix, rows, columns, sums, scratch, gpu_);
  }

  absl::Status Recur(const Recurrence<float>& layer) override {
    return RecurOnGpu({layer}, scratch, gpu_);
  }

  absl::Status StepBack(const RecurrenceGradient<float>& gradient, float* d_sums) override {
    return StepBackOnGpu(gradient, d_sums, scratch, gpu_);
  }

  absl::Status SumPeepholes(const RecurrenceGradient<float>& gradient, float* sums) override {
    const auto add = [=] __device__(int64_t index, int64_t first, int64_t step, float* sum) {
      const auto [peephole, j] = cuda::Divide(index, gradient.layer.size);
      for (int64_t row = first; row < gradient.rows; row += step) {
        *sum +=
            UnitGradient<float>{gradient, nullptr, row, j}.OfPeephole(static_cast<int>(peephole));
      }
    };
    return SumInParts({3 * gradient.layer.size, gradient.rows}, add, sums, scratch, gpu_);
  }

 private:
  cuda::Context& gpu_;
};

template <class Args>
absl::Status DifferentiateLayersOnGpu(const Args& op, cuda::Context& gpu) {
  GpuLayerKernels kernels(op.scratch, gpu);
  return DifferentiateLayers(op, kernels);
}

}  // namespace

absl::Status RunCuda(const GruBackwardArgs& op, cuda::Context& gpu) {
  return DifferentiateLayersOnGpu(op, gpu);
}

absl::Status RunCuda(const GruUnitBackwardArgs& op, cuda::Context& gpu) {
  return DifferentiateLayersOnGpu(op, gpu);
}

absl::Status RunCuda(const LstmBackwardArgs& op, cuda::Context& gpu) {
  return DifferentiateLayersOnGpu(op, gpu);
}

absl::Status RunCuda(const RnnBackwardArgs& op, cuda::Context& gpu) {
  return DifferentiateLayersOnGpu(op, gpu);
}

}  // namespace lode::kernels
