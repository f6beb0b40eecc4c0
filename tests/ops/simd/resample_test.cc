#include "ops/simd/arrays/resample.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "tests/ops/simd/kernel_testing.h"

namespace lode::simd {
namespace {

// Reads one channel of one image.
using Plane = std::function<double(int64_t y, int64_t x)>;

class SimdResample : public KernelTest {
 protected:
  // Picks new sizes. Now and then they are large enough for threads and for windows in pieces.
  void Draw() {
    const int64_t most = Between(0, 9) == 0 ? 70 : 6;
    sizes_ = {Between(0, 2), Between(1, most), Between(1, most), Between(0, 5), Between(0, 5)};
    channels_ = Between(0, 35);
  }

  template <class Function>
  auto Table(int64_t outputs, int64_t inputs, const Function& entry) {
    std::vector<decltype(entry(0))> table(outputs);
    for (auto& value : table) value = entry(inputs);
    return table;
  }

  // With `adds`, the kernel is to add to what is in the output.
  void Check(const std::function<void(const float*, const OutputImages&)>& kernel, bool adds,
             const std::function<double(const Plane&, int64_t y, int64_t x)>& plain) {
    const ImageSizes& s = sizes_;
    const int64_t in_size = s.batch * s.in_height * s.in_width * channels_;
    const FencedFloats in = Floats(in_size);
    for (const float poison : {NAN, INFINITY, -INFINITY}) {
      if (in_size > 0) in[Between(0, in_size - 1)] = poison;
    }
    const int64_t stride = channels_ + Between(0, 1);
    const int64_t pixels = s.batch * s.out_height * s.out_width;
    const FencedFloats out = Floats(pixels * stride);
    std::vector<double> expected = out.Doubles();
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const int64_t row = pixel / s.out_width;
      for (int64_t c = 0; c < channels_; ++c) {
        const Plane plane = [&](int64_t y, int64_t x) {
          return in[((row / s.out_height * s.in_height + y) * s.in_width + x) * channels_ + c];
        };
        double& value = expected[pixel * stride + c];
        value = (adds ? value : 0) + plain(plane, row % s.out_height, pixel % s.out_width);
      }
    }
    kernel(in.data(), {out.data(), stride});
    EXPECT_TRUE(out.Matches(expected, 1e-6));
  }

  ImageSizes sizes_;
  int64_t channels_ = 0;
};
INSTANTIATE_TEST_SUITE_P(Simd, SimdResample, testing::ValuesIn(Targets()), TargetName);

TEST_P(SimdResample, Pools) {
  const auto window = [&](int64_t inputs) {
    const int64_t begin = Coin() ? 0 : Between(0, inputs);
    const int64_t end = Coin() ? inputs : Between(begin, inputs);
    return PoolWindow{begin, end, static_cast<float>(end - begin + Between(0, 1))};
  };
  for (int trial = 0; trial < 300; ++trial) {
    Draw();
    const auto rows = Table(sizes_.out_height, sizes_.in_height, window);
    const auto columns = Table(sizes_.out_width, sizes_.in_width, window);
    const bool max = Coin();
    const auto kernel = [&](const float* in, const OutputImages& out) {
      (max ? MaxPool : AveragePool)(sizes_, channels_, rows.data(), columns.data(), in, out);
    };
    Check(kernel, false, [&](const Plane& in, int64_t y, int64_t x) {
      double sum = 0;
      double most = -INFINITY;
      for (int64_t i = rows[y].begin; i < rows[y].end; ++i) {
        for (int64_t j = columns[x].begin; j < columns[x].end; ++j) {
          const double value = in(i, j);
          sum += value;
          most = std::isnan(value) ? value : std::max(most, value);
        }
      }
      return max ? most : sum / (rows[y].divisor * columns[x].divisor);
    });
  }
}

TEST_P(SimdResample, ResizesToNearest) {
  const auto index = [&](int64_t inputs) { return Between(0, inputs - 1); };
  for (int trial = 0; trial < 100; ++trial) {
    Draw();
    const auto rows = Table(sizes_.out_height, sizes_.in_height, index);
    const auto columns = Table(sizes_.out_width, sizes_.in_width, index);
    const bool adds = Coin();
    const auto kernel = [&](const float* in, const OutputImages& out) {
      ResizeNearest(sizes_, channels_, rows.data(), columns.data(), in, out,
                    adds ? out.data : nullptr);
    };
    Check(kernel, adds,
          [&](const Plane& in, int64_t y, int64_t x) { return in(rows[y], columns[x]); });
  }
}

TEST_P(SimdResample, ResizesBilinearly) {
  const auto blend = [&](int64_t inputs) {
    return Blend{Between(0, inputs - 1), Between(0, inputs - 1),
                 static_cast<float>(Between(0, 7)) / 7};
  };
  for (int trial = 0; trial < 100; ++trial) {
    Draw();
    const auto rows = Table(sizes_.out_height, sizes_.in_height, blend);
    const auto columns = Table(sizes_.out_width, sizes_.in_width, blend);
    const auto kernel = [&](const float* in, const OutputImages& out) {
      ResizeBilinear(sizes_, channels_, rows.data(), columns.data(), in, out);
    };
    Check(kernel, /*adds=*/false, [&](const Plane& in, int64_t y, int64_t x) {
      const auto along = [&, c = columns[x]](int64_t row) {
        return (1 - c.weight) * in(row, c.first) + c.weight * in(row, c.second);
      };
      return (1 - rows[y].weight) * along(rows[y].first) + rows[y].weight * along(rows[y].second);
    });
  }
}

}  // namespace
}  // namespace lode::simd
