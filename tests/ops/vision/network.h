// Small convolutional networks with seeded weights, for the tests of rewrites.
#pragma once

#include "ops/autodiff/backward.h"
#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "tests/support/rewrite_test.h"

namespace lode::test {

class Network : public RewriteTest {
 public:
  // In training the weights change from call to call, so here they are fed.
  explicit Network(bool training = false) : training_(training) {}

  Var Image(const Shape& shape) { return Feed(Random(shape, ++seed_)); }
  Var Weights(const Shape& shape, float low = -0.3F, float high = 0.3F) {
    const Tensor values = Random(shape, ++seed_, low, high);
    if (!training_) return Weight(values);
    builder().StopGradient(trained_.emplace_back(Feed(values, shape.rank())), false);
    return trained_.back();
  }

  // Those that there are, for the weights so far.
  std::vector<Var> GradientsOf(const std::vector<Var>& targets) const {
    std::vector<Var> gradients = Gradients(targets, trained_);
    std::erase_if(gradients, [](const Var& gradient) { return !gradient.valid(); });
    return gradients;
  }

  // `options` may leave the padding out, which then keeps the size.
  Var Conv(Var x, int64_t inputs, int64_t outputs, int64_t size = 1,
           ops::Conv2dOptions options = {.paddings = {}}) {
    if (options.paddings.empty()) options.paddings = {size / 2, size / 2};
    return ops::Conv2d(x, Weights({outputs, inputs / options.groups, size, size}), options);
  }

  Var Norm(Var x, int64_t channels) {
    return ops::BatchNorm(x, Weights({channels}), Weights({channels}, 0.5, 2),
                          {.scale = Weights({channels}, -1, 1),
                           .bias = Weights({channels}),
                           .epsilon = training_ ? 0.1F : 1e-5F,
                           .is_test = !training_});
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
  bool training_;
  std::vector<Var> trained_;
  int seed_ = 0;
};

// A region's kernels, with the transpositions into it and out of it.
inline std::vector<std::string> Region(std::vector<std::string> kernels) {
  kernels.insert(kernels.begin(), "transpose2");
  kernels.emplace_back("transpose2");
  return kernels;
}

}  // namespace lode::test
