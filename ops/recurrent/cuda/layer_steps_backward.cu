// As on the way forward, one kernel takes a small layer through all its steps, here with a block
// for each sequence. A large layer or batch has a cuBLAS product and a kernel for each step
// instead.
#include "ops/recurrent/cuda/layer_steps_backward.h"

#include "ops/cuda/floats.h"

namespace lode::kernels {
namespace {

using LayerGradient = RecurrenceGradient<float>;

constexpr int kMostBackwardThreads = 512;

// The weights as a [columns, D] matrix, which takes the gates' gradients back to the state's.
absl::StatusOr<const float*> WeightsFromGates(const Recurrence<float>& layer, Scratch& scratch,
                                              cuda::Context& gpu) {
  if (layer.cell.is_of_rnn()) return layer.weights;
  auto* transposed = scratch.Take<float>(layer.columns() * layer.size);
  LODE_RETURN_IF_ERROR(gpu.ForEach(layer.columns() * layer.size, [=] __device__(int64_t i) {
    const auto [column, k] = cuda::Divide(i, layer.size);
    transposed[i] = layer.Weight(k, column);
  }));
  return transposed;
}

// Takes a unit one step back. A late-reset GRU's `d_sums` is apart from the gradient of its input.
__device__ float StepUnitBack(const UnitGradient<float>& unit, float d_state, float& d_memory,
                              float* d_sums) {
  const float direct = unit.Step(d_state, d_memory);
  for (int gate = 0; d_sums != unit.g.d_input && gate < unit.cell.gates(); ++gate) {
    d_sums[unit.Index(gate)] = unit.d_sums[gate * unit.layer.size + unit.j];
  }
  return direct;
}

// The first D threads of a block each keep the gradients of a unit. In a product every thread takes
// kLanes units and a share of the gates' columns.
template <int kLanes>
__global__ void __launch_bounds__(kMostBackwardThreads, 1)
    StepBackKernel(LayerGradient g, const float* weights, int cached_rows, float* d_sums) {
  using Pack = cuda::Floats<kLanes>;
  const Recurrence<float>& layer = g.layer;
  const auto size = static_cast<int>(layer.size);
  const auto columns = static_cast<int>(layer.columns());
  const auto direct = static_cast<int>(layer.direct_columns());
  const auto thread = static_cast<int>(threadIdx.x);
  const auto threads = static_cast<int>(blockDim.x);
  const int packs = size / kLanes;
  const int shares = threads / packs;
  const int share = thread / packs;
  const bool keeps = thread < size;
  float* by_share = cuda::SharedMemory<float>();  // [shares, D].
  float* sums = by_share + shares * size;         // The gradient of the row's projected state.
  auto* cached = reinterpret_cast<Pack*>(sums + columns);
  const auto* all = reinterpret_cast<const Pack*>(weights);
  for (int i = thread; i < cached_rows * packs; i += threads) cached[i] = all[i];

  // All the threads must call it, and the keepers get the result.
  const auto project = [&](int begin, int end) {
    __syncthreads();
    Pack part = {};
    int c = begin + share;
    int at = begin * packs + thread;
    LODE_UNROLL_BY(8)
    for (const int last = std::min(end, cached_rows); c < last; c += shares, at += threads) {
      part += cached[at] * sums[c];
    }
    LODE_UNROLL_BY(8)
    for (; c < end; c += shares, at += threads) part += all[at] * sums[c];
    part.Store(by_share + thread * kLanes);
    __syncthreads();
    float sum = 0;
    for (int i = 0; keeps && i < shares; ++i) sum += by_share[i * size + thread];
    return sum;
  };

  for (int64_t s = blockIdx.x; s < layer.sequences.count; s += gridDim.x) {
    float d_state = 0;
    float d_memory = 0;
    if (keeps) g.Start(s * size + thread, d_state, d_memory);
    for (int64_t step = layer.sequences.Length(s) - 1; step >= 0; --step) {
      const UnitGradient<float> unit = {g, sums, layer.RowAt(s, step), thread};
      if (keeps) d_state = StepUnitBack(unit, d_state, d_memory, d_sums);
      if (direct < columns) {
        const float d_reset_state = project(direct, columns);
        if (keeps) d_state += unit.GruReset(d_reset_state);
      }
      d_state += project(0, direct);
    }
    if (keeps) g.Finish(s * size + thread, d_state, d_memory);
  }
}

absl::Status StepBackInOneLaunch(const LayerGradient& g, const float* weights, float* d_sums,
                                 cuda::Context& gpu) {
  constexpr int64_t kLeastShare = 32;  // Of the weights, for a thread.
  const int64_t size = g.layer.size;
  const int64_t columns = g.layer.columns();
  const int lanes = size % 4 == 0 && cuda::Aligned16(weights) ? 4 : 1;
  const int64_t threads =
      size * std::clamp<int64_t>(columns / kLeastShare, 1, kMostBackwardThreads / size);
  const int64_t working = threads * lanes + columns;  // Floats of shared memory.
  const int64_t room = gpu.max_shared_bytes() / sizeof(float) - working;
  const int64_t cached_rows = std::min(columns, room / size);
  const cuda::Grid grid = {gpu.BlocksFor(g.layer.sequences.count, 1), static_cast<int>(threads),
                           (working + cached_rows * size) * sizeof(float)};
  return gpu.Launch(lanes == 4 ? StepBackKernel<4> : StepBackKernel<1>, grid, g, weights,
                    static_cast<int>(cached_rows), d_sums);
}

absl::Status StepBackByProducts(const LayerGradient& g, const float* weights, float* d_sums,
                                Scratch& scratch, cuda::Context& gpu) {
  const int64_t count = g.layer.sequences.count;
  const int64_t size = g.layer.size;
  const int64_t columns = g.layer.columns();
  const int64_t direct = g.layer.direct_columns();
  auto* d_states = scratch.Take<float>(count * size);
  auto* extra = scratch.Take<float>(count * size);  // Of an LSTM's cells, or a GRU's reset states.
  auto* sums = scratch.Take<float>(count * columns);  // Zeros until a sequence's last step comes.
  const auto project = [&](int64_t begin, int64_t end, float* to, bool accumulate) {
    return gpu.Multiply({.rows = count,
                         .columns = size,
                         .depth = end - begin,
                         .a = {sums + begin, columns},
                         .b = {weights + begin * size, size},
                         .out = {to, size},
                         .accumulate = accumulate});
  };
  LODE_RETURN_IF_ERROR(gpu.Zero(sums, count * columns * sizeof(float)));
  LODE_RETURN_IF_ERROR(
      gpu.ForEach(count * size, [=] __device__(int64_t i) { g.Start(i, d_states[i], extra[i]); }));
  const int phases = direct < columns ? 2 : 1;
  for (int64_t step = g.layer.longest - 1; step >= 0; --step) {
    for (int phase = 0; phase < phases; ++phase) {
      LODE_RETURN_IF_ERROR(gpu.ForEach(count * size, [=] __device__(int64_t i) {
        const auto [s, j] = cuda::Divide(i, size);
        if (step >= g.layer.sequences.Length(s)) return;
        const UnitGradient<float> unit = {g, sums + s * columns, g.layer.RowAt(s, step), j};
        d_states[i] = phase == 0 ? StepUnitBack(unit, d_states[i], extra[i], d_sums)
                                 : d_states[i] + unit.GruReset(extra[i]);
      }));
      LODE_RETURN_IF_ERROR(phase + 1 < phases
                               ? project(direct, columns, extra, /*accumulate=*/false)
                               : project(0, direct, d_states, /*accumulate=*/true));
    }
  }
  return gpu.ForEach(count * size,
                     [=] __device__(int64_t i) { g.Finish(i, d_states[i], extra[i]); });
}

}  // namespace

absl::Status StepBackOnGpu(const LayerGradient& gradient, float* d_sums, Scratch& scratch,
                           cuda::Context& gpu) {
  // Beyond these, reading all the weights once for each sequence takes longer than two launches.
  constexpr int64_t kMostWeights = 256 << 10;
  constexpr int64_t kMostSequences = 1024;
  static_assert(kMostWeights <= kMostBackwardThreads * kMostBackwardThreads, "a thread a unit");
  const Recurrence<float>& layer = gradient.layer;
  if (layer.size == 0 || layer.sequences.count == 0) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const float* weights, WeightsFromGates(layer, scratch, gpu));
  return layer.size * layer.columns() <= kMostWeights && layer.sequences.count <= kMostSequences
             ? StepBackInOneLaunch(gradient, weights, d_sums, gpu)
             : StepBackByProducts(gradient, weights, d_sums, scratch, gpu);
}

}  // namespace lode::kernels
