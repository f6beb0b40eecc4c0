// batch_norm and its gradient. Each takes sums over the channels, which fill the GPU however few
// the channels are, turns those into a linear map for each channel, and applies that.
#include "ops/cuda/floats.h"
#include "ops/elementwise/cuda/optional.h"
#include "ops/elementwise/kernels/scalar.h"
#include "ops/reduce/cuda/partial_sums.h"
#include "ops/vision/kernels/norm.h"

namespace lode::kernels {
namespace {

// Images in either layout, as [outer, channels, inner].
struct ChannelRuns {
  explicit ChannelRuns(const Images& images)
      : channels(images.channels),
        inner(images.channel_stride()),
        size(images.batch * images.pixels()) {}

  Summation OverEach() const { return {channels, size, /*adjacent_terms=*/inner > 1}; }

  // Calls visit(index) for the elements first, first + step and so on of a channel.
  template <class Visitor>
  __device__ void ForEach(int64_t channel, int64_t first, int64_t step,
                          const Visitor& visit) const {
    for (int64_t i = first; i < size; i += step) {
      const cuda::Division at = inner == 1 ? cuda::Division{i, 0} : cuda::Divide(i, inner);
      visit((at.quotient * channels + channel) * inner + at.remainder);
    }
  }

  __device__ float Mean(float sum) const { return sum / static_cast<float>(size); }

  int64_t channels;
  int64_t inner;
  int64_t size;  // The elements of one channel.
};

// out = (x - mean) * of_x + term + y * of_y. Each array has a number for each channel.
struct ChannelMaps {
  ChannelMaps(int64_t channels, Scratch& scratch)
      : mean(scratch.Take<float>(channels)),
        of_x(scratch.Take<float>(channels)),
        term(scratch.Take<float>(channels)),
        of_y(scratch.Take<float>(channels)) {}

  float* mean;
  float* of_x;
  float* term;
  float* of_y;
};

template <int kLanes>
absl::Status MapChannelsInLanes(const ChannelRuns& runs, const ChannelMaps& maps, const float* x,
                                const float* y, float* out, cuda::Context& gpu) {
  using Pack = cuda::Floats<kLanes>;
  return gpu.ForEach(runs.channels * runs.size / kLanes, [=] __device__(int64_t pack) {
    const int64_t i = pack * kLanes;
    const int64_t run = runs.inner == 1 ? i : cuda::Divide(i, runs.inner).quotient;
    const int64_t channel = cuda::Divide(run, runs.channels).remainder;
    const auto of_lanes = [&](const float* numbers) {
      return runs.inner == 1 ? Pack::Load(numbers + channel) : Pack::Repeat(numbers[channel]);
    };
    const Pack mean = of_lanes(maps.mean);
    const Pack of_x = of_lanes(maps.of_x);
    const Pack xs = Pack::Load(x + i);
    Pack result = of_lanes(maps.term);
    LODE_UNROLL
    for (int k = 0; k < kLanes; ++k) result[k] += (xs[k] - mean[k]) * of_x[k];
    if (y != nullptr) {
      const Pack of_y = of_lanes(maps.of_y);
      const Pack ys = Pack::Load(y + i);
      LODE_UNROLL
      for (int k = 0; k < kLanes; ++k) result[k] += ys[k] * of_y[k];
    }
    result.Store(out + i);
  });
}

// `y` may be null, which leaves its term out.
absl::Status MapChannels(const ChannelRuns& runs, const ChannelMaps& maps, const float* x,
                         const float* y, float* out, cuda::Context& gpu) {
  return (runs.inner == 1 ? runs.channels : runs.inner) % 4 == 0 && cuda::Aligned16(x, y, out)
             ? MapChannelsInLanes<4>(runs, maps, x, y, out, gpu)
             : MapChannelsInLanes<1>(runs, maps, x, y, out, gpu);
}

absl::Status SumEachChannel(const ChannelRuns& runs, const float* x, float* sums, Scratch& scratch,
                            cuda::Context& gpu) {
  const auto add = [=] __device__(int64_t c, int64_t first, int64_t step, float* sum) {
    runs.ForEach(c, first, step, [&](int64_t i) { *sum += x[i]; });
  };
  return SumInParts(runs.OverEach(), add, sums, scratch, gpu);
}

// What the gradient sums over a channel, with x measured from its mean.
enum ChannelSum { kSumOfSquares, kSumOfGradients, kSumOfProducts, kChannelSums };

absl::Status CopyIfWanted(const Operand& from, const Operand* to, cuda::Context& gpu) {
  return to != nullptr ? gpu.Copy(to->data, from.data, from.byte_size()) : absl::OkStatus();
}

}  // namespace

absl::Status RunCuda(const BatchNormArgs& op, cuda::Context& gpu) {
  const Images images = Images::Of(op.x.shape, op.attrs.data_layout);
  LODE_RETURN_IF_ERROR(CopyIfWanted(op.mean, op.mean_out, gpu));
  LODE_RETURN_IF_ERROR(CopyIfWanted(op.variance, op.variance_out, gpu));
  if (PassesThrough(op.attrs, images)) return CopyIfWanted(op.x, &op.y, gpu);
  const ChannelRuns runs(images);
  const bool stored = UsesStoredStatistics(op.attrs);
  const auto* x = op.x.as<float>();
  auto* sums = op.scratch.Take<float>(runs.channels);
  auto* squares = op.scratch.Take<float>(runs.channels);
  const auto add_squares = [=] __device__(int64_t c, int64_t first, int64_t step, float* sum) {
    const float mean = runs.Mean(sums[c]);
    runs.ForEach(c, first, step, [&](int64_t i) { *sum += Square(x[i] - mean); });
  };
  if (!stored) {
    LODE_RETURN_IF_ERROR(SumEachChannel(runs, x, sums, op.scratch, gpu));
    LODE_RETURN_IF_ERROR(SumInParts(runs.OverEach(), add_squares, squares, op.scratch, gpu));
  }

  const ChannelMaps maps(runs.channels, op.scratch);
  const auto rescaling = Rescaling<float>::Of(op);
  const auto running = RunningStatistics<float>::Of(op);
  const auto* means = op.mean.as<float>();
  const auto* variances = op.variance.as<float>();
  LODE_RETURN_IF_ERROR(gpu.ForEach(runs.channels, [=] __device__(int64_t c) {
    const float mean = stored ? means[c] : runs.Mean(sums[c]);
    const float variance = stored ? variances[c] : runs.Mean(squares[c]);
    if (!stored) running.Update(c, mean, variance);
    maps.mean[c] = mean;
    maps.of_x[c] = rescaling.Factor(c, variance);
    maps.term[c] = rescaling.Term(c);
  }));
  return MapChannels(runs, maps, x, nullptr, op.y.as<float>(), gpu);
}

absl::Status RunCuda(const BatchNormBackwardArgs& op, cuda::Context& gpu) {
  const Images images = Images::Of(op.x.shape, op.attrs.data_layout);
  LODE_RETURN_IF_ERROR(ZeroIfWanted({op.d_scale, op.d_bias, op.d_mean, op.d_variance}, gpu));
  if (PassesThrough(op.attrs, images)) return CopyIfWanted(op.d_y, op.d_x, gpu);
  const ChannelRuns runs(images);
  const bool stored = UsesStoredStatistics(op.attrs);
  const auto* x = op.x.as<float>();
  const auto* d_y = op.d_y.as<float>();
  const auto* means = op.mean.as<float>();
  const auto* variances = op.variance.as<float>();
  auto* sums_of_x = op.scratch.Take<float>(runs.channels);
  if (!stored) LODE_RETURN_IF_ERROR(SumEachChannel(runs, x, sums_of_x, op.scratch, gpu));
  auto* all_sums = op.scratch.Take<float>(runs.channels * kChannelSums);
  const auto add = [=] __device__(int64_t c, int64_t first, int64_t step, float* sums) {
    const float mean = stored ? means[c] : runs.Mean(sums_of_x[c]);
    runs.ForEach(c, first, step, [&](int64_t i) {
      sums[kSumOfSquares] += Square(x[i] - mean);
      sums[kSumOfGradients] += d_y[i];
      sums[kSumOfProducts] += d_y[i] * (x[i] - mean);
    });
  };
  LODE_RETURN_IF_ERROR(SumInParts<kChannelSums>(runs.OverEach(), add, all_sums, op.scratch, gpu));

  const ChannelMaps maps(runs.channels, op.scratch);
  const auto rescaling = Rescaling<float>::WithoutBias(op);
  const NormGradients<float*> wanted = WantedNormGradients<float>(op);
  LODE_RETURN_IF_ERROR(gpu.ForEach(runs.channels, [=] __device__(int64_t c) {
    const float* sums = all_sums + c * kChannelSums;
    const float variance = stored ? variances[c] : runs.Mean(sums[kSumOfSquares]);
    const NormGradients<float> d =
        rescaling.GradientsOf(c, variance, sums[kSumOfGradients], sums[kSumOfProducts]);
    d.AddTo(wanted, c);
    maps.of_y[c] = rescaling.Factor(c, variance);
    maps.mean[c] = stored ? 0 : runs.Mean(sums_of_x[c]);
    maps.of_x[c] = stored ? maps.of_y[c] : runs.Mean(2 * d.variance);
    maps.term[c] = stored ? 0 : runs.Mean(d.mean);
  }));
  if (op.d_x == nullptr) return absl::OkStatus();
  // Stored statistics do not depend on x, so the map then has only to scale d_y.
  return stored ? MapChannels(runs, maps, d_y, nullptr, op.d_x->as<float>(), gpu)
                : MapChannels(runs, maps, x, d_y, op.d_x->as<float>(), gpu);
}

}  // namespace lode::kernels
