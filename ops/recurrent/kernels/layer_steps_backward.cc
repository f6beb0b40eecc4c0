#include "ops/recurrent/kernels/layer_steps_backward.h"

#include "ops/simd/recurrent/recurrent_backward.h"

namespace lode::kernels {
namespace {

using CellKind = RecurrentCell::Kind;

// `d_sums` takes the gradient of the projected state.
template <class T>
void StepBackPlainly(const RecurrenceGradient<T>& g, T* d_sums, Scratch& scratch) {
  const Recurrence<T>& layer = g.layer;
  const int64_t size = layer.size;
  T* d_state = scratch.Take<T>(size);
  T* d_memory = scratch.Take<T>(size);
  for (int64_t s = 0; s < layer.sequences.count; ++s) {
    for (int64_t j = 0; j < size; ++j) g.Start(s * size + j, d_state[j], d_memory[j]);
    for (int64_t step = layer.sequences.Length(s) - 1; step >= 0; --step) {
      const int64_t row = layer.RowAt(s, step);
      T* sums = d_sums + row * layer.columns();
      const auto unit = [&](int64_t j) { return UnitGradient<T>{g, sums, row, j}; };
      const auto project = [&](T sum, int64_t j, int64_t begin, int64_t end) {
        for (int64_t c = begin; c < end; ++c) sum += sums[c] * layer.Weight(j, c);
        return sum;
      };
      const int64_t direct = layer.direct_columns();
      for (int64_t j = 0; j < size; ++j) d_state[j] = unit(j).Step(d_state[j], d_memory[j]);
      for (int64_t j = 0; layer.cell.kind == CellKind::kGru && j < size; ++j) {
        d_state[j] += unit(j).GruReset(project(0, j, direct, layer.columns()));
      }
      for (int64_t j = 0; j < size; ++j) d_state[j] = project(d_state[j], j, 0, direct);
    }
    for (int64_t j = 0; j < size; ++j) g.Finish(s * size + j, d_state[j], d_memory[j]);
  }
}

void StepBackWithVectors(const RecurrenceGradient<float>& g, float* d_sums, Scratch& scratch) {
  const Recurrence<float>& layer = g.layer;
  const RecurrentCell& cell = layer.cell;
  const int64_t gate_size = simd::PackedMatrixSize(layer.size, layer.size);
  auto* transposed = scratch.Take<float>(cell.gates() * gate_size);
  for (int gate = 0; gate < cell.gates(); ++gate) {
    const auto matrix = MatrixOfGate(cell, layer.size, gate, layer.weights);
    simd::PackMatrix({matrix.data, matrix.column_stride, matrix.row_stride}, layer.size, layer.size,
                     transposed + gate * gate_size);
  }
  const simd::RecurrentBatch batch = TunedBatch(layer, scratch);
  const simd::RecurrentGradients gradients = {.transposed_weights = transposed,
                                              .d_hidden = g.d_hidden,
                                              .d_last_hidden = g.d_last_hidden,
                                              .d_input = g.d_input,
                                              .d_initial_hidden = g.d_initial_hidden};
  if (cell.kind == CellKind::kGru) {
    simd::GruBackward(batch, cell.origin_mode, gradients, scratch);
  } else if (cell.kind == CellKind::kRnnGru) {
    simd::LateResetGruBackward(batch, gradients, d_sums, scratch);
  } else if (cell.kind == CellKind::kRnnSimple) {
    simd::SimpleRecurrenceBackward(batch, gradients, scratch);
  } else {
    simd::LstmBackward(batch, TunedCells(layer), gradients,
                       {g.d_cells, g.d_last_cell, g.d_initial_cell}, scratch);
  }
}

template <class T>
class HostLayerKernels final : public LayerKernels<T> {
 public:
  HostLayerKernels(KernelPath path, Scratch& scratch)
      : LayerKernels<T>(Side::kHost, scratch), path_(path) {}

  absl::Status CheckLengths(const Sequences& sequences) override {
    return sequences.CheckLengths();
  }

  absl::Status Zero(T* data, int64_t count) override {
    std::fill_n(data, count, 0);
    return absl::OkStatus();
  }

  absl::Status CopySteps(const Sequences& sequences, int64_t width, const T* from, T* to) override {
    for (int64_t s = 0; s < sequences.count; ++s) {
      for (int64_t step = 0; step < sequences.Length(s); ++step) {
        const int64_t first = sequences.Row(s, step) * width;
        std::copy_n(from + first, width, to + first);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Project(const InputProjection<T>& p) override {
    MultiplyStrided<T>(path_, {p.rows, p.depth, p.columns}, {p.in, p.depth},
                       {p.weights, 1, p.depth}, {p.out, p.columns}, /*accumulate=*/false, p.bias);
    return absl::OkStatus();
  }

  absl::Status Multiply(const simd::GemmShape& shape, StridedMatrix<const T> a,
                        StridedMatrix<const T> b, StridedMatrix<T> c, bool accumulate) override {
    MultiplyStrided<T>(path_, shape, a, b, c, accumulate);
    return absl::OkStatus();
  }

  absl::Status SumColumns(const T* matrix, int64_t rows, int64_t columns, T* sums) override {
    SumOverRows(path_, matrix, rows, columns, sums);
    return absl::OkStatus();
  }

  absl::Status Recur(const Recurrence<T>& layer) override {
    Scratch& scratch = this->scratch;
    if (path_ == KernelPath::kPlain) {
      RecurPlainly(layer, scratch);
    } else if constexpr (std::is_same_v<T, float>) {
      auto* weights =
          scratch.Take<float>(layer.cell.gates() * simd::PackedMatrixSize(layer.size, layer.size));
      PackStateWeights(layer.cell, layer.weights, layer.size, weights);
      Recurrence<float> packed = layer;
      packed.weights = weights;
      RecurWithVectors(packed, scratch);
    }
    return absl::OkStatus();
  }

  absl::Status StepBack(const RecurrenceGradient<T>& gradient, T* d_sums) override {
    if (path_ == KernelPath::kPlain) {
      StepBackPlainly(gradient, d_sums, this->scratch);
    } else if constexpr (std::is_same_v<T, float>) {
      StepBackWithVectors(gradient, d_sums, this->scratch);
    }
    return absl::OkStatus();
  }

  absl::Status SumPeepholes(const RecurrenceGradient<T>& gradient, T* sums) override {
    const int64_t size = gradient.layer.size;
    std::fill_n(sums, 3 * size, 0);
    for (int64_t row = 0; row < gradient.rows; ++row) {
      for (int peephole = 0; peephole < 3; ++peephole) {
        for (int64_t j = 0; j < size; ++j) {
          sums[peephole * size + j] +=
              UnitGradient<T>{gradient, nullptr, row, j}.OfPeephole(peephole);
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  KernelPath path_;
};

}  // namespace

template <class T>
absl::Status WithHostKernels(KernelPath path, Scratch& scratch,
                             absl::FunctionRef<absl::Status(LayerKernels<T>&)> run) {
  HostLayerKernels<T> kernels(path, scratch);
  return run(kernels);
}

template <class T>
absl::Status BackPropagate(const RecurrenceGradient<T>& gradient, LayerKernels<T>& kernels) {
  const Recurrence<T>& layer = gradient.layer;
  const RecurrentCell& cell = layer.cell;
  const int64_t size = layer.size;
  const int64_t count = gradient.rows * layer.columns();
  // In other cells the projected state is only added to the input, so they share a gradient.
  T* d_sums =
      cell.kind == CellKind::kRnnGru ? kernels.scratch.template Take<T>(count) : gradient.d_input;
  if (layer.sequences.lengths != nullptr) {
    LODE_RETURN_IF_ERROR(kernels.Zero(gradient.d_input, count));
    if (d_sums != gradient.d_input) LODE_RETURN_IF_ERROR(kernels.Zero(d_sums, count));
  }
  LODE_RETURN_IF_ERROR(kernels.StepBack(gradient, d_sums));

  for (int gate = 0; gradient.d_weights != nullptr && gate < cell.gates(); ++gate) {
    const int field = gate < cell.direct_gates() ? simd::kTracedState : simd::kTracedInner;
    LODE_RETURN_IF_ERROR(kernels.Multiply(
        {size, gradient.rows, size},
        {layer.trace + (cell.gates() + field) * size, 1, layer.trace_stride},
        {d_sums + gate * size, layer.columns()}, MatrixOfGate(cell, size, gate, gradient.d_weights),
        /*accumulate=*/false));
  }
  if (gradient.d_bias == nullptr) return absl::OkStatus();
  LODE_RETURN_IF_ERROR(kernels.SumColumns(d_sums, gradient.rows, layer.columns(), gradient.d_bias));
  return cell.peepholes ? kernels.SumPeepholes(gradient, gradient.d_bias + layer.columns())
                        : absl::OkStatus();
}

template absl::Status WithHostKernels(KernelPath, Scratch&,
                                      absl::FunctionRef<absl::Status(LayerKernels<float>&)>);
template absl::Status WithHostKernels(KernelPath, Scratch&,
                                      absl::FunctionRef<absl::Status(LayerKernels<double>&)>);
template absl::Status BackPropagate(const RecurrenceGradient<float>&, LayerKernels<float>&);
template absl::Status BackPropagate(const RecurrenceGradient<double>&, LayerKernels<double>&);

}  // namespace lode::kernels
