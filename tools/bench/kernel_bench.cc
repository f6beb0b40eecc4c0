// Times the tuned CPU kernels on one thread, at shapes taken from real models.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

#include "framework/base/scratch.h"
#include "ops/simd/activation.h"
#include "ops/simd/gemm.h"
#include "ops/simd/recurrent.h"

namespace lode::simd {
namespace {

// Aligned arrays of small random values.
class Arrays {
 public:
  float* Take(int64_t count) {
    auto* values = memory_.Take<float>(count);
    std::uniform_real_distribution<float> uniform(-0.2F, 0.2F);
    std::generate_n(values, count, [&] { return uniform(random_); });
    return values;
  }

 private:
  Scratch memory_;
  std::minstd_rand random_;
};

void ReportMultiplyAdds(benchmark::State& state, int64_t count) {
  state.counters["FLOP"] = {2.0 * static_cast<double>(count),
                            benchmark::Counter::kIsIterationInvariantRate};
}

// Arguments: m, k, n.
void PackedProduct(benchmark::State& state) {
  const GemmShape s{state.range(0), state.range(1), state.range(2)};
  Arrays arrays;
  const float* a = arrays.Take(s.m * s.k);
  const float* b = arrays.Take(PackedMatrixSize(s.k, s.n));
  float* c = arrays.Take(s.m * s.n);
  const Epilogue epilogue{.bias = arrays.Take(s.n), .activation = Activation::Relu()};
  for ([[maybe_unused]] auto _ : state) Gemm(s, {a, s.k}, b, c, s.n, epilogue);
  ReportMultiplyAdds(state, s.m * s.k * s.n);
}
BENCHMARK(PackedProduct)
    ->Args({2200, 96, 288})
    ->Args({2200, 192, 288})
    ->Args({5000, 128, 512})
    ->Args({64, 96, 192})
    ->Args({32, 128, 512})
    ->Args({256, 400, 400})
    ->Args({25600, 48, 48})
    ->Args({102400, 16, 32})
    ->Args({480, 480, 480})
    ->Args({40, 120, 6625})
    ->Args({1024, 2048, 1024})
    ->Args({1, 128, 512})
    ->Args({1, 96, 192})
    ->Args({2, 128, 512})
    ->Args({5, 128, 512})
    ->Args({2200, 192, 4});

// Arguments: m, k, n, whether A is transposed, whether B is.
void UnpackedProduct(benchmark::State& state) {
  const GemmShape s{state.range(0), state.range(1), state.range(2)};
  Arrays arrays;
  const auto matrix = [&](int64_t rows, int64_t columns, bool transposed) {
    const float* data = arrays.Take(rows * columns);
    return transposed ? MatrixView{data, 1, rows} : MatrixView{data, columns, 1};
  };
  const MatrixView a = matrix(s.m, s.k, state.range(3) != 0);
  const MatrixView b = matrix(s.k, s.n, state.range(4) != 0);
  float* c = arrays.Take(s.m * s.n);
  for ([[maybe_unused]] auto _ : state) GemmUnpacked(s, a, b, c, s.n);
  ReportMultiplyAdds(state, s.m * s.k * s.n);
}
BENCHMARK(UnpackedProduct)
    ->Args({8, 8, 8, 0, 0})
    ->Args({8, 8, 8, 0, 1})
    ->Args({40, 15, 40, 0, 1})
    ->Args({40, 40, 15, 0, 0})
    ->Args({128, 64, 128, 0, 1})
    ->Args({512, 512, 512, 0, 0})
    ->Args({400, 256, 400, 1, 0});

// Arguments: gates (3 for a GRU, 4 for an LSTM), size, sequences, shortest and longest length.
void Recurrent(benchmark::State& state) {
  const int64_t gates = state.range(0);
  const int64_t size = state.range(1);
  std::minstd_rand random;
  std::uniform_int_distribution<int64_t> length(state.range(3), state.range(4));
  std::vector<int64_t> offsets = {0};
  for (int64_t i = 0; i < state.range(2); ++i) offsets.push_back(offsets.back() + length(random));
  const int64_t rows = offsets.back();
  Arrays arrays;
  const RecurrentBatch batch{.size = size,
                             .offsets = offsets.data(),
                             .sequences = state.range(2),
                             .input = arrays.Take(rows * gates * size),
                             .input_stride = gates * size,
                             .packed_weights = arrays.Take(PackedLstmSize(size)),
                             .bias = arrays.Take(gates * size),
                             .hidden = arrays.Take(rows * size),
                             .hidden_stride = size};
  const LstmCells cells{.peepholes = arrays.Take(3 * size)};
  Scratch scratch;
  for ([[maybe_unused]] auto _ : state) {
    gates == 3 ? Gru(batch, false, scratch) : Lstm(batch, cells, scratch);
    scratch.Reset();
  }
  ReportMultiplyAdds(state, rows * gates * size * size);
}
BENCHMARK(Recurrent)
    ->Args({3, 96, 64, 8, 60})
    ->Args({3, 96, 1, 30, 30})
    ->Args({4, 128, 32, 20, 300})
    ->Args({4, 128, 1, 150, 150});

// Argument: the kind of activation.
void Activations(benchmark::State& state) {
  constexpr int64_t kCount = 2048;
  Arrays arrays;
  const float* in = arrays.Take(kCount);
  float* out = arrays.Take(kCount);
  const Activation activation{static_cast<Activation::Kind>(state.range(0))};
  for ([[maybe_unused]] auto _ : state) Activate(activation, in, out, kCount);
  state.SetItemsProcessed(state.iterations() * kCount);
}
BENCHMARK(Activations)->DenseRange(1, static_cast<int>(Activation::Kind::kExp));

// Arguments: rows, columns.
void SoftmaxRows(benchmark::State& state) {
  const int64_t count = state.range(0) * state.range(1);
  Arrays arrays;
  const float* in = arrays.Take(count);
  float* out = arrays.Take(count);
  for ([[maybe_unused]] auto _ : state) Softmax(in, out, state.range(0), state.range(1));
  state.SetItemsProcessed(state.iterations() * count);
}
BENCHMARK(SoftmaxRows)->Args({40, 6625})->Args({320, 40})->Args({256, 2});

}  // namespace
}  // namespace lode::simd

BENCHMARK_MAIN();
