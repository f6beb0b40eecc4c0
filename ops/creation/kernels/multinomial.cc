#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "framework/op/convert.h"
#include "ops/creation/args.h"
#include "ops/creation/kernels/split_mix.h"

namespace lode::kernels {

absl::Status Infer(const MultinomialArgs& op) {
  LODE_REQUIRE(op.x.rank() == 1 || op.x.rank() == 2, "X has shape ", op.x.shape,
               ", but must be a row of weights or a matrix of such rows");
  LODE_REQUIRE(op.attrs.num_samples > 0, "num_samples is ", op.attrs.num_samples,
               ", but must be at least 1");
  op.out.dtype = DType::kInt64;
  op.out.shape = op.x.shape.With(op.x.rank() - 1, op.attrs.num_samples);
  return absl::OkStatus();
}

absl::Status RunCpu(const MultinomialArgs& op) {
  const int64_t classes = op.x.shape.back();
  const int64_t samples = op.attrs.num_samples;
  uint64_t state = SplitMix(op.attrs.seed != 0 ? op.attrs.seed : std::random_device()());
  const auto uniform = [&] {  // Above 0 and up to 1.
    return static_cast<double>((SplitMix(state += kSplitMixStep) >> 11) + 1) * 0x1p-53;
  };
  auto* weights = op.scratch.Take<double>(classes);
  auto* order = op.scratch.Take<int64_t>(classes);
  for (int64_t row = 0; row < op.out.numel() / samples; ++row) {
    int64_t possible = 0;
    for (int64_t i = 0; i < classes; ++i) {
      weights[i] = ElementAs<double>(op.x, row * classes + i);
      LODE_REQUIRE(weights[i] >= 0 && std::isfinite(weights[i]), "X is ", weights[i], " at row ",
                   row, ", position ", i, ", but a weight must be finite and not negative");
      possible += weights[i] > 0;
    }
    const int64_t needed = op.attrs.replacement ? 1 : samples;
    LODE_REQUIRE(possible >= needed, "row ", row, " of X has ", possible,
                 " weights above 0, but the samples need ", needed);
    int64_t* out = op.out.as<int64_t>() + row * samples;
    if (op.attrs.replacement) {
      std::partial_sum(weights, weights + classes, weights);
      for (int64_t i = 0; i < samples; ++i) {
        out[i] = std::lower_bound(weights, weights + classes, uniform() * weights[classes - 1]) -
                 weights;
      }
      continue;
    }
    // Each position arrives after an exponential wait at the rate of its weight, and the first win.
    for (int64_t i = 0; i < classes; ++i)
      weights[i] =
          weights[i] > 0 ? std::log(-std::log(uniform())) - std::log(weights[i]) : INFINITY;
    std::iota(order, order + classes, 0);
    std::partial_sort_copy(order, order + classes, out, out + samples,
                           [&](int64_t a, int64_t b) { return weights[a] < weights[b]; });
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
