// Small convolutional networks with seeded weights, for the tests of rewrites.
#pragma once

#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "tests/support/rewrite_test.h"

namespace lode::test {

class Network : public RewriteTest {
 public:
  Var Image(const Shape& shape) { return Feed(Random(shape, ++seed_)); }
  Var Weights(const Shape& shape, float low = -0.3F, float high = 0.3F) {
    return Weight(Random(shape, ++seed_, low, high));
  }

  // `options` may leave the padding out, which then keeps the size.
  Var Conv(Var x, int64_t inputs, int64_t outputs, int64_t size = 1,
           ops::Conv2dOptions options = {.paddings = {}}) {
    if (options.paddings.empty()) options.paddings = {size / 2, size / 2};
    return ops::Conv2d(x, Weights({outputs, inputs / options.groups, size, size}), options);
  }

  Var Norm(Var x, int64_t channels) {
    return ops::BatchNorm(x, Weights({channels}), Weights({channels}, 0.5, 2),
                          {.scale = Weights({channels}, -1, 1), .bias = Weights({channels})});
  }

  // The gate of a squeeze-and-excitation block.
  Var Gate(Var x, int64_t channels) {
    const Var mean = ops::Pool2d(x, {.pooling_type = "avg", .adaptive = true});
    return ops::HardSigmoid(Conv(mean, channels, channels));
  }

  static Var Upsample(Var x, float scale) {
    return ops::NearestInterpV2(x, {.align_corners = false, .scale = {scale, scale}});
  }

 private:
  int seed_ = 0;
};

// A region's kernels, with the transpositions into it and out of it.
inline std::vector<std::string> Region(std::vector<std::string> kernels) {
  kernels.insert(kernels.begin(), "transpose2");
  kernels.emplace_back("transpose2");
  return kernels;
}

}  // namespace lode::test
