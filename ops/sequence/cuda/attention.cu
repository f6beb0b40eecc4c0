// A warp takes one head of one row, and its lanes take the rows that it pairs with. Scores are
// computed again wherever they are needed, so memory does not grow with the square of a length.
#include "ops/sequence/cuda/lengths.h"
#include "ops/sequence/kernels/attention.h"

namespace lode::kernels {
namespace {

__device__ float DotOfHeads(const float* a, const float* b, int64_t size) {
  float sum = 0;
  for (int64_t i = 0; i < size; ++i) sum += a[i] * b[i];
  return sum;
}

// out = the sum over i of weight(i) * rows[i]. The lanes compute 32 weights, then share them.
template <class Weight>
__device__ void MixRows(int64_t count, Weight weight, const float* rows, int64_t stride,
                        int64_t size, float* out, int lane) {
  constexpr int kColumnsOfLane = 4;
  for (int64_t left = 0; left < size; left += kColumnsOfLane * cuda::kWarpSize) {
    float sums[kColumnsOfLane] = {};
    for (int64_t first = 0; first < count; first += cuda::kWarpSize) {
      const float own = first + lane < count ? weight(first + lane) : 0;
      for (int i = 0; i < cuda::kWarpSize && first + i < count; ++i) {
        const float shared = __shfl_sync(cuda::kAllLanes, own, i);
        LODE_UNROLL
        for (int j = 0; j < kColumnsOfLane; ++j) {
          const int64_t column = left + j * cuda::kWarpSize + lane;
          if (column < size) sums[j] += shared * rows[(first + i) * stride + column];
        }
      }
    }
    LODE_UNROLL
    for (int j = 0; j < kColumnsOfLane; ++j) {
      const int64_t column = left + j * cuda::kWarpSize + lane;
      if (column < size) out[column] = sums[j];
    }
  }
}

// What turns the scores of one head of a query into its weights.
struct SoftmaxOfQuery {
  __device__ float Weight(float score) const { return std::exp(score - highest) / sum; }

  float highest;
  float sum;
  float mean_gradient;  // Of the weights, by weight. Only the backward kernels set it.
};

// A head is named by its index: row * heads + head.
struct DeviceAttention {
  __device__ float Score(int64_t query_head, int64_t key_head) const {
    return DotOfHeads(query + query_head * at.depth, key + key_head * at.depth, at.depth) * scale;
  }

  // The keys that a query's head sees are `count` heads, from `first` on and `at.heads` apart.
  struct Visible {
    int64_t row;
    int64_t head;
    int64_t first;
    int64_t count;
  };
  __device__ Visible KeysOf(int64_t query_head) const {
    const cuda::Division own = cuda::Divide(query_head, at.heads);
    const SequenceStep step(at.queries, own.quotient);
    return {own.quotient, own.remainder, at.keys.Row(step.s, 0) * at.heads + own.remainder,
            at.VisibleKeys(step.s, step.step)};
  }

  __device__ SoftmaxOfQuery Softmax(int64_t query_head, const Visible& keys, int lane) const {
    constexpr float kLowest = -3.4028235e38F;  // Not -inf, whose difference from itself is NaN.
    float highest = kLowest;
    float sum = 0;
    for (int64_t k = lane; k < keys.count; k += cuda::kWarpSize) {
      const float score = Score(query_head, keys.first + k * at.heads);
      const float higher = score > highest ? score : highest;
      sum = sum * std::exp(highest - higher) + std::exp(score - higher);
      highest = higher;
    }
    const float of_warp = cuda::WarpMax(highest);
    return {of_warp, cuda::WarpSum(sum * std::exp(highest - of_warp)), 0};
  }

  AttendingSequences at;
  float scale;
  const float* query;
  const float* key;
  const float* value;
};

template <class Args>
absl::StatusOr<DeviceAttention> AttentionOnDevice(const Args& op) {
  LODE_ASSIGN_OR_RETURN(const auto at, AttendingSequences::Of(op, Side::kDevice));
  return DeviceAttention{at, static_cast<float>(at.scale), op.query.template as<float>(),
                         op.key.template as<float>(), op.value.template as<float>()};
}

}  // namespace

absl::Status RunCuda(const SequenceAttentionArgs& op, cuda::Context& gpu) {
  LODE_ASSIGN_OR_RETURN(const DeviceAttention attention, AttentionOnDevice(op));
  auto* out = op.out.as<float>();
  return gpu.ForEachByWarp(op.query.rows() * op.attrs.heads, [=] __device__(int64_t i, int lane) {
    const AttendingSequences& at = attention.at;
    const DeviceAttention::Visible keys = attention.KeysOf(i);
    const SoftmaxOfQuery softmax = attention.Softmax(i, keys, lane);
    const auto weight = [&](int64_t k) {
      return softmax.Weight(attention.Score(i, keys.first + k * at.heads)) *
             at.DropoutFactor(keys.row, keys.head, k);
    };
    MixRows(keys.count, weight, attention.value + keys.first * at.width, at.heads * at.width,
            at.width, out + i * at.width, lane);
  });
}

absl::Status RunCuda(const SequenceAttentionBackwardArgs& op, cuda::Context& gpu) {
  LODE_ASSIGN_OR_RETURN(const DeviceAttention attention, AttentionOnDevice(op));
  const int64_t query_heads = op.query.rows() * op.attrs.heads;
  auto* softmaxes = op.scratch.Take<SoftmaxOfQuery>(query_heads);
  const auto* d_out = op.d_out.as<float>();
  float* d_query = op.d_query != nullptr ? op.d_query->as<float>() : nullptr;
  float* d_key = op.d_key != nullptr ? op.d_key->as<float>() : nullptr;
  float* d_value = op.d_value != nullptr ? op.d_value->as<float>() : nullptr;
  LODE_RETURN_IF_ERROR(gpu.ForEachByWarp(query_heads, [=] __device__(int64_t i, int lane) {
    const AttendingSequences& at = attention.at;
    const DeviceAttention::Visible keys = attention.KeysOf(i);
    SoftmaxOfQuery softmax = attention.Softmax(i, keys, lane);
    const auto weight = [&](int64_t k) {
      return softmax.Weight(attention.Score(i, keys.first + k * at.heads));
    };
    const auto d_weight = [&](int64_t k) {
      const float* value = attention.value + (keys.first + k * at.heads) * at.width;
      return DotOfHeads(d_out + i * at.width, value, at.width) *
             at.DropoutFactor(keys.row, keys.head, k);
    };
    float sum = 0;
    for (int64_t k = lane; k < keys.count; k += cuda::kWarpSize) sum += weight(k) * d_weight(k);
    softmax.mean_gradient = cuda::WarpSum(sum);
    if (lane == 0) softmaxes[i] = softmax;
    if (d_query == nullptr) return;
    const auto d_score = [&](int64_t k) {
      return weight(k) * (d_weight(k) - softmax.mean_gradient) * attention.scale;
    };
    MixRows(keys.count, d_score, attention.key + keys.first * at.depth, at.heads * at.depth,
            at.depth, d_query + i * at.depth, lane);
  }));
  return gpu.ForEachByWarp(op.key.rows() * op.attrs.heads, [=] __device__(int64_t i, int lane) {
    const AttendingSequences& at = attention.at;
    const cuda::Division own = cuda::Divide(i, at.heads);
    const SequenceStep key(at.keys, own.quotient);
    // The queries that see this key are the last ones of the sequence.
    const int64_t queries = at.queries.Length(key.s);
    const int64_t from_end = at.keys.Length(key.s) - key.step;
    const int64_t count = at.causal && from_end < queries ? from_end : queries;
    const int64_t first_row = at.queries.Row(key.s, queries - count);
    const int64_t first = first_row * at.heads + own.remainder;
    const auto weight = [&](int64_t q) {
      return softmaxes[first + q * at.heads].Weight(attention.Score(first + q * at.heads, i));
    };
    const auto kept = [&](int64_t q) {
      return at.DropoutFactor(first_row + q, own.remainder, key.step);
    };
    if (d_value != nullptr) {
      MixRows(
          count, [&](int64_t q) { return weight(q) * kept(q); }, d_out + first * at.width,
          at.heads * at.width, at.width, d_value + i * at.width, lane);
    }
    if (d_key == nullptr) return;
    const auto d_score = [&](int64_t q) {
      const int64_t query = first + q * at.heads;
      const float d_weight =
          DotOfHeads(d_out + query * at.width, attention.value + i * at.width, at.width) * kept(q);
      return weight(q) * (d_weight - softmaxes[query].mean_gradient) * attention.scale;
    };
    MixRows(count, d_score, attention.query + first * at.depth, at.heads * at.depth, at.depth,
            d_key + i * at.depth, lane);
  });
}

}  // namespace lode::kernels
