// Times the tuned CPU kernels on one thread, at shapes taken from real models.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

#include "framework/base/scratch.h"
#include "ops/simd/arrays/activation.h"
#include "ops/simd/arrays/elementwise.h"
#include "ops/simd/arrays/resample.h"
#include "ops/simd/arrays/transpose.h"
#include "ops/simd/conv/conv.h"
#include "ops/simd/matmul/gemm.h"
#include "ops/simd/recurrent/recurrent.h"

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
  for ([[maybe_unused]] auto _ : state) Gemm(s, {a, s.k}, {b}, c, s.n, epilogue);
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

// The three products of a dense layer in a training step, between ReLUs. Arguments: rows, inputs,
// outputs, and the percentage of zeros in the layer's input and in its result's gradient.
void DenseLayerStep(benchmark::State& state) {
  const auto [m, k, n] = GemmShape{state.range(0), state.range(1), state.range(2)};
  Arrays arrays;
  std::minstd_rand random;
  const auto rectified = [&](int64_t count) {
    float* values = arrays.Take(count);
    const auto is_cut = [&](float) {
      return static_cast<int64_t>(random() % 100) < state.range(3);
    };
    std::replace_if(values, values + count, is_cut, 0.0F);
    return values;
  };
  const float* x = rectified(m * k);
  const float* d_y = rectified(m * n);
  const float* w = arrays.Take(k * n);
  float* out = arrays.Take(std::max({m * n, m * k, k * n}));
  for ([[maybe_unused]] auto _ : state) {
    GemmUnpacked({m, k, n}, {x, k}, {w, n}, out, n);
    GemmUnpacked({m, n, k}, {d_y, n}, {w, 1, n}, out, k);
    GemmUnpacked({k, m, n}, {x, 1, k}, {d_y, n}, out, n);
  }
  ReportMultiplyAdds(state, 3 * m * k * n);
}
BENCHMARK(DenseLayerStep)
    ->Args({512, 400, 400, 0})
    ->Args({512, 400, 400, 50})
    ->Args({512, 400, 400, 90})
    ->Args({1024, 1024, 1024, 0});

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

// Arguments: input channels, output channels, groups, filter size, stride (negative if transposed),
// input height and width. The operations counted are those of the direct method.
void Convolution(benchmark::State& state) {
  const bool transposed = state.range(4) < 0;
  const ConvAxis axis{state.range(3), std::abs(state.range(4)), 1,
                      transposed ? 0 : state.range(3) / 2};
  const ConvFilter f{state.range(0), state.range(1), state.range(2), axis, axis, transposed};
  const auto size = [&](int64_t in) { return transposed ? in * axis.stride : in / axis.stride; };
  const ImageSizes s{1, state.range(5), state.range(6), size(state.range(5)), size(state.range(6))};
  const int64_t weights = f.in_channels / f.groups * f.out_channels * axis.size * axis.size;
  Arrays arrays;
  Scratch scratch;
  float* packed = arrays.Take(PackedFilterSize(f));
  PackFilter(f, arrays.Take(weights), packed, scratch);
  const float* in = arrays.Take(s.in_height * s.in_width * f.in_channels);
  const OutputImages out{arrays.Take(s.out_height * s.out_width * f.out_channels), f.out_channels};
  const Epilogue epilogue{arrays.Take(f.out_channels), Activation::HardSwish(), 0.9F, 0.1F};
  for ([[maybe_unused]] auto _ : state) {
    scratch.Reset();
    Conv(f, packed, s, in, out, transposed ? Epilogue{epilogue.bias, Activation::Relu()} : epilogue,
         scratch);
  }
  ReportMultiplyAdds(
      state, weights * (transposed ? s.in_height * s.in_width : s.out_height * s.out_width));
}
BENCHMARK(Convolution)
    ->Args({3, 16, 1, 3, 2, 640, 640})
    ->Args({3, 64, 1, 7, 2, 224, 224})
    ->Args({16, 32, 1, 1, 1, 320, 320})
    ->Args({48, 12, 1, 1, 1, 160, 160})
    ->Args({12, 96, 1, 1, 1, 160, 160})
    ->Args({96, 24, 1, 3, 1, 160, 160})
    ->Args({16, 16, 1, 3, 1, 32, 32})
    ->Args({64, 64, 1, 3, 1, 56, 56})
    ->Args({128, 128, 1, 3, 1, 28, 28})
    ->Args({256, 256, 1, 3, 1, 14, 14})
    ->Args({512, 512, 1, 3, 1, 7, 7})
    ->Args({64, 128, 1, 3, 2, 56, 56})
    ->Args({128, 128, 32, 3, 1, 56, 56})
    ->Args({16, 16, 16, 3, 1, 320, 320})
    ->Args({32, 32, 32, 3, 2, 320, 320})
    ->Args({96, 96, 96, 3, 1, 80, 80})
    ->Args({128, 128, 128, 3, 1, 12, 160})
    ->Args({192, 192, 192, 5, 1, 40, 40})
    ->Args({384, 384, 384, 5, 1, 20, 20})
    ->Args({240, 240, 240, 5, 1, 12, 80})
    ->Args({88, 88, 88, 5, 1, 3, 96})
    ->Args({24, 24, 1, 2, -2, 160, 160})
    ->Args({24, 1, 1, 2, -2, 320, 320});

// Times a pass over one image of 96 channels, and counts its values.
constexpr int64_t kSide = 160;
constexpr int64_t kChannels = 96;
void ImagePass(benchmark::State& state, void (*pass)(const float* in, float* out)) {
  constexpr int64_t kCount = kSide * kSide * kChannels;
  Arrays arrays;
  const float* in = arrays.Take(kCount);
  float* out = arrays.Take(kCount);
  for ([[maybe_unused]] auto _ : state) pass(in, out);
  state.SetItemsProcessed(state.iterations() * kCount);
}
BENCHMARK_CAPTURE(ImagePass, global_average, [](const float* in, float* out) {
  const PoolWindow all{0, kSide, kSide};
  AveragePool({1, kSide, kSide, 1, 1}, kChannels, &all, &all, in, {out, kChannels});
});
BENCHMARK_CAPTURE(ImagePass, max_pool, [](const float* in, float* out) {
  PoolWindow windows[kSide / 2];
  for (int64_t i = 0; i < kSide / 2; ++i) windows[i] = {2 * i, 2 * i + 2};
  MaxPool({1, kSide, kSide, kSide / 2, kSide / 2}, kChannels, windows, windows, in,
          {out, kChannels});
});
BENCHMARK_CAPTURE(ImagePass, upsample_and_add, [](const float* in, float* out) {
  int64_t nearest[kSide];
  for (int64_t i = 0; i < kSide; ++i) nearest[i] = i / 2;
  ResizeNearest({1, kSide / 2, kSide / 2, kSide, kSide}, kChannels, nearest, nearest, in,
                {out, kChannels}, out);
});
BENCHMARK_CAPTURE(ImagePass, scale_channels, [](const float* in, float* out) {
  ScaleChannels(in, {in, in, in}, out, kSide * kSide, kChannels);
});
BENCHMARK_CAPTURE(ImagePass, add, [](const float* in, float* out) {
  Combine(Arithmetic::kAdd, {in}, {out}, out, kSide * kSide * kChannels);
});
BENCHMARK_CAPTURE(ImagePass, layer_norm, [](const float* in, float* out) {
  LayerNorm(in, out, kSide * kSide, kChannels, {.scale = in, .shift = in});
});
BENCHMARK_CAPTURE(ImagePass, to_channels_last, [](const float* in, float* out) {
  Transpose(in, kChannels, kSide * kSide, kSide * kSide, out, kChannels);
});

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
