#include "ops/simd/conv/conv.h"

#include <cmath>

#include "ops/simd/conv/winograd.h"
#include "ops/simd/matmul/bf16.h"
#include "tests/ops/simd/kernel_testing.h"

namespace lode::simd {
namespace {

// The input that a tap joins to an output, or -1.
int64_t InputOf(const ConvAxis& axis, bool transposed, int64_t out, int64_t tap, int64_t inputs) {
  const int64_t shift = tap * axis.dilation - axis.padding;
  if (transposed && (out - shift) % axis.stride != 0) return -1;
  const int64_t in = transposed ? (out - shift) / axis.stride : out * axis.stride + shift;
  return in >= 0 && in < inputs ? in : -1;
}

std::vector<double> PlainPixel(const ConvFilter& f, const float* weights, const ImageSizes& s,
                               const float* in, int64_t pixel) {
  const int64_t image = pixel / s.out_width / s.out_height;
  const int64_t inputs = f.in_channels / f.groups;
  const int64_t outputs = f.out_channels / f.groups;
  const int64_t taps = f.y.size * f.x.size;
  std::vector<double> sums(f.out_channels);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const int64_t y =
        InputOf(f.y, f.transposed, pixel / s.out_width % s.out_height, tap / f.x.size, s.in_height);
    const int64_t x = InputOf(f.x, f.transposed, pixel % s.out_width, tap % f.x.size, s.in_width);
    if (y < 0 || x < 0) continue;
    const float* from = in + ((image * s.in_height + y) * s.in_width + x) * f.in_channels;
    for (int64_t o = 0; o < f.out_channels; ++o) {
      const int64_t first = o / outputs * inputs;
      const int64_t in_group = o % outputs;
      for (int64_t i = 0; i < inputs; ++i) {
        const int64_t filter = f.transposed ? (first + i) * outputs + in_group : o * inputs + i;
        sums[o] += AsRead(from[first + i], f.precision) *
                   AsRead(weights[filter * taps + tap], f.precision);
      }
    }
  }
  return sums;
}

// With the same padding at both ends.
int64_t OutputSize(const ConvAxis& a, bool transposed, int64_t in) {
  const int64_t span = (a.size - 1) * a.dilation + 1 - 2 * a.padding;
  return std::max<int64_t>(transposed ? (in - 1) * a.stride + span : (in - span) / a.stride + 1, 0);
}

class SimdConv : public KernelTest {
 protected:
  struct Options {
    bool uneven = false;  // The far padding is anything.
    bool plain = false;   // Only a bias and an activation, into a dense output.
    float in_poison = 0;
    float weight_poison = 0;
  };

  void Check(const ConvFilter& f, int64_t batch, int64_t height, int64_t width, Options options) {
    const auto size = [&](const ConvAxis& axis, int64_t in) {
      return std::max<int64_t>(
          OutputSize(axis, f.transposed, in) + (options.uneven ? Between(-1, 2) : 0), 0);
    };
    const ImageSizes s{batch, height, width, size(f.y, height), size(f.x, width)};
    const int64_t depth = f.in_channels / f.groups * f.y.size * f.x.size;
    const int64_t in_size = batch * height * width * f.in_channels;
    const FencedFloats in = Floats(in_size);
    const FencedFloats weights = Floats(depth * f.out_channels, 1 / std::sqrt(1.0F + depth));
    if (options.in_poison != 0) in[Between(0, in_size - 1)] = options.in_poison;
    if (options.weight_poison != 0)
      weights[Between(0, depth * f.out_channels - 1)] = options.weight_poison;
    const int64_t pixels = batch * s.out_height * s.out_width;
    const int64_t stride = f.out_channels + (options.plain ? 0 : Between(0, 1));
    const FencedFloats out = Floats(pixels * stride);
    const FencedFloats residual = Floats(pixels * stride);
    const FencedFloats bias = Floats(f.out_channels);
    Epilogue epilogue = RandomEpilogue(bias, residual);
    if (options.plain) epilogue = {epilogue.bias, epilogue.activation};
    std::vector<double> expected = out.Doubles();
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const std::vector<double> sums = PlainPixel(f, weights.data(), s, in.data(), pixel);
      for (int64_t o = 0; o < f.out_channels; ++o)
        PlainStore(epilogue, sums[o], o, pixel * stride + o, expected);
    }

    const FencedFloats packed = Floats(PackedFilterSize(f));
    PackFilter(f, weights.data(), packed.data(), scratch_);
    Conv(f, packed.data(), s, in.data(), {out.data(), stride}, epilogue, scratch_);
    scratch_.Reset();
    EXPECT_TRUE(out.Matches(expected, 1e-5))
        << f.in_channels << " to " << f.out_channels << " in " << f.groups << " groups, "
        << f.y.size << " x " << f.x.size << " on " << height << " x " << width
        << (f.transposed ? ", transposed" : "");
  }

  ConvAxis RandomAxis() { return {Between(1, 4), Between(1, 4), Between(1, 3), Between(0, 4)}; }
};
INSTANTIATE_TEST_SUITE_P(Simd, SimdConv, testing::ValuesIn(Targets()), TargetName);

TEST_P(SimdConv, AnyGeometry) {
  for (int trial = 0; trial < 500; ++trial) {
    const int64_t groups = Between(1, 3);
    const ConvFilter f{groups * Between(0, 4),
                       groups * Between(0, 18),
                       groups,
                       RandomAxis(),
                       RandomAxis(),
                       Coin()};
    Check(f, Between(0, 2), Between(0, 7), Between(0, 11), {.uneven = true});
  }
}

TEST_P(SimdConv, Bf16OfAnyGeometry) {
  if (!HasBf16()) GTEST_SKIP() << "there are no bfloat16 products";
  int checked = 0;
  for (int trial = 0; trial < 80; ++trial) {
    const int64_t groups = Between(1, 2);
    const ConvFilter f{groups * 2 * Between(8, 20),
                       groups * Between(17, 35),
                       groups,
                       RandomAxis(),
                       RandomAxis(),
                       Coin(),
                       Precision::kBf16};
    if (PrecisionFor(f, f.precision) != f.precision) continue;
    Check(f, Between(0, 2), Between(0, 5), Between(0, 7), {.uneven = true});
    ++checked;
  }
  EXPECT_GT(checked, 60);
  const ConvAxis three = {3, 1, 1, 1};
  Check({.in_channels = 200, .out_channels = 17, .x = three, .precision = Precision::kBf16}, 1, 2,
        60, {});
  Check({.in_channels = 17, .out_channels = 20, .y = {1, 2}, .precision = Precision::kBf16}, 1, 19,
        9, {});
  Check({.in_channels = 33, .out_channels = 20, .precision = Precision::kBf16}, 2, 5, 7,
        {.in_poison = NAN});
}

TEST_P(SimdConv, DepthwiseOfAnyGeometry) {
  for (int trial = 0; trial < 200; ++trial) {
    const int64_t c = Between(2, 35);
    Check({c, c, c, RandomAxis(), RandomAxis(), Coin()}, Between(1, 2), Between(1, 10),
          Between(1, 10), {.uneven = true});
  }
}

TEST_P(SimdConv, SlidingDepthwise) {
  for (const int64_t size : {3, 5}) {
    for (const int64_t stride : {1, 2}) {
      for (int64_t width = 1; width <= 40; ++width) {
        const int64_t c = Coin() ? 16 : Between(2, 35);
        Check({c, c, c, {size, Between(1, 2), 1, size / 2}, {size, stride, 1, size / 2}}, 1,
              Between(1, 6), width, {});
      }
    }
  }
}

TEST_P(SimdConv, Pointwise) {
  for (const bool transposed : {false, true}) Check({20, 33, 1, {}, {}, transposed}, 2, 5, 7, {});
  Check({20, 33, 1, {1, 2}, {1, 2}}, 2, 5, 7, {});
}

TEST_P(SimdConv, Upsampling) {
  for (int trial = 0; trial < 40; ++trial) {
    const int64_t y = Between(1, 5);
    const int64_t x = Between(2, 5);
    Check({Between(1, 24), Coin() ? 1 : 9, 1, {y, y}, {x, x}, true}, 2, Between(1, 4),
          Between(1, 10), {.uneven = trial % 4 == 0, .plain = trial % 3 != 0});
  }
  Check({24, 1, 1, {2, 2}, {2, 2}, true}, 1, 25, 30, {.plain = true});
}

TEST_P(SimdConv, Winograd) {
  for (int trial = 0; trial < 40; ++trial) {
    const ConvFilter f{
        Between(12, 33), Between(8, 33), 1, {3, 1, 1, Between(0, 2)}, {3, 1, 1, Between(0, 2)}};
    ASSERT_TRUE(WinogradSuits(f));
    Check(f, Between(1, 2), Between(1, 13), Between(6, 13), {.uneven = true});
  }
  Check({16, 16, 1, {3, 1, 1, 1}, {3, 1, 1, 1}}, 1, 45, 50, {});
  Check({128, 24, 1, {3, 1, 1, 1}, {3, 1, 1, 1}}, 1, 8, 8, {});
}

TEST_P(SimdConv, NanAndInfinityReachOnlyTheirWindows) {
  for (const int64_t groups : {1, 18}) {
    const ConvFilter f{18, 18, groups, {3, 1, 1, 1}, {3, 1, 1, 1}};
    for (const float poison : {NAN, INFINITY}) {
      for (int trial = 0; trial < 10; ++trial) Check(f, 1, 9, 10, {.in_poison = poison});
      Check(f, 1, 9, 10, {.weight_poison = poison});
    }
  }
}

TEST_P(SimdConv, DeepOrSharedByThreads) {
  Check({3, 16, 1, {3, 2, 1, 1}, {3, 2, 1, 1}}, 2, 101, 90, {});
  Check({200, 170, 1, {3, 1, 1, 1}, {3, 1, 1, 1}}, 1, 3, 4, {});
  Check({70, 9, 1, {3, 1, 2, 2}, {3, 1, 2, 2}}, 1, 6, 6, {});
  Check({100, 100, 100, {5, 1, 1, 2}, {5, 1, 1, 2}}, 1, 2, 160, {});
  Check({24, 24, 24, {3, 1, 1, 1}, {3, 1, 1, 1}}, 2, 41, 50, {});
  Check({8, 12, 1, {4, 2, 1, 1}, {4, 2, 1, 1}, true}, 1, 40, 20, {});
}

}  // namespace
}  // namespace lode::simd
