// A step of a small layer is less work than a launch, so one kernel runs all the steps: each block
// takes a few sequences from start to end, with the weights in shared memory. Blocks never wait for
// each other. A large layer has a cuBLAS product and a kernel for each step instead.
#include "ops/recurrent/cuda/layer_steps.h"

namespace lode::kernels {
namespace {

using Layer = Recurrence<float>;

constexpr int kSequencesPerBlock = 4;  // So that one float4 holds a unit of each.
constexpr int kMostRecurrentThreads = 512;
// Beyond this, reading all the weights in each block takes longer than two launches.
constexpr int64_t kMostResidentWeights = 256 << 10;

// Those of `rnn` are [columns, D]. This gives the layer a copy that is [D, columns].
absl::Status TransposeWeights(Layer& layer, Scratch& scratch, cuda::Context& gpu) {
  const Layer given = layer;
  auto* arranged = scratch.Take<float>(given.size * given.columns());
  layer.weights = arranged;
  return gpu.ForEach(given.size * given.columns(), [=] __device__(int64_t i) {
    const auto [k, column] = cuda::Divide(i, given.columns());
    arranged[i] = given.Weight(k, column);
  });
}

// Odd, so that neither a row nor a column of the weights in shared memory falls in one bank.
__host__ __device__ int CachedWeightsPitch(const Layer& layer) {
  return static_cast<int>(layer.columns()) | 1;
}

// A block's sequences are its members.
struct BlockSequences {
  int64_t lengths[kSequencesPerBlock];
  int64_t first_rows[kSequencesPerBlock];
  int64_t row_steps[kSequencesPerBlock];
};

// All that a block keeps in shared memory, other than weights.
int64_t BlockStateBytes(const Layer& layer) {
  return sizeof(BlockSequences) + 2 * (layer.size + layer.columns()) * sizeof(float4);
}

class ResidentBlock {
 public:
  __device__ ResidentBlock(const Layer& layer, int64_t first_sequence, int cached_rows)
      : layer_(layer),
        first_sequence_(first_sequence),
        size_(static_cast<int>(layer.size)),
        columns_(static_cast<int>(layer.columns())),
        cached_rows_(cached_rows),
        pitch_(CachedWeightsPitch(layer)),
        sequences_(*cuda::SharedMemory<BlockSequences>()),
        states_(reinterpret_cast<float*>(&sequences_ + 1)),
        extra_(states_ + kSequencesPerBlock * size_),
        inputs_(extra_ + kSequencesPerBlock * size_),
        sums_(inputs_ + kSequencesPerBlock * columns_),
        weights_(sums_ + kSequencesPerBlock * columns_) {}

  __device__ void Run() const {
    const int64_t longest = Load();
    const auto direct = static_cast<int>(layer_.direct_columns());
    for (int64_t step = 0; step < longest; ++step) {
      Project(step, states_, 0, direct);
      if (direct < columns_) {
        ForEachUnit(step, [&](const Layer::Unit& unit, int i) {
          extra_[i] = layer_.ResetState(unit, states_[i]);
        });
        Project(step, extra_, direct, columns_);
      }
      ForEachUnit(step, [&](const Layer::Unit& unit, int i) {
        layer_.Update(unit, states_[i], extra_[i]);
      });
    }
    for (int i = static_cast<int>(threadIdx.x); i < kSequencesPerBlock * size_; i += Threads()) {
      const int64_t s = first_sequence_ + i % kSequencesPerBlock;
      if (s >= layer_.sequences.count) continue;
      layer_.Finish(s * size_ + i / kSequencesPerBlock, states_[i], extra_[i]);
    }
  }

 private:
  __device__ static int Threads() { return static_cast<int>(blockDim.x); }

  __device__ int64_t RowAt(int member, int64_t step) const {
    return sequences_.first_rows[member] + step * sequences_.row_steps[member];
  }

  // The columns from `begin` to `end` are a matrix [D, end - begin] of their own.
  __device__ const float* WeightsFrom(int begin) const { return layer_.weights + begin * size_; }

  __device__ void CacheWeights() const {
    // Copies a dense matrix, whose element [i, j] goes to to[i * down + j * across].
    const auto cache = [](const float* from, int rows, int width, float* to, int down, int across) {
      LODE_UNROLL_BY(8)
      for (int i = static_cast<int>(threadIdx.x); i < rows * width; i += Threads()) {
        to[i / width * down + i % width * across] = from[i];
      }
    };
    if (layer_.cell.is_of_rnn() && cached_rows_ == size_) {
      cache(layer_.weights, columns_, size_, weights_, 1, pitch_);
      return;
    }
    const auto direct = static_cast<int>(layer_.direct_columns());
    cache(WeightsFrom(0), cached_rows_, direct, weights_, pitch_, 1);
    cache(WeightsFrom(direct), cached_rows_, columns_ - direct, weights_ + direct, pitch_, 1);
  }

  // Returns the length of the longest sequence.
  __device__ int64_t Load() const {
    const auto thread = static_cast<int>(threadIdx.x);
    for (int i = thread; i < kSequencesPerBlock * size_; i += Threads()) {
      const int64_t s = first_sequence_ + i % kSequencesPerBlock;
      states_[i] = extra_[i] = 0;
      if (s >= layer_.sequences.count) continue;
      layer_.Start(s * size_ + i / kSequencesPerBlock, states_[i], extra_[i]);
    }
    if (thread < kSequencesPerBlock) {
      const int64_t s = first_sequence_ + thread;
      const bool exists = s < layer_.sequences.count;
      sequences_.lengths[thread] = exists ? layer_.sequences.Length(s) : 0;
      sequences_.first_rows[thread] = exists ? layer_.RowAt(s, 0) : 0;
      sequences_.row_steps[thread] = exists ? layer_.RowAt(s, 1) - layer_.RowAt(s, 0) : 0;
    }
    CacheWeights();
    __syncthreads();
    int64_t longest = 0;
    for (const int64_t length : sequences_.lengths) longest = length > longest ? length : longest;
    return longest;
  }

  __device__ static void AddScaled(float weight, float4 state, float4& sum) {
    sum = {sum.x + weight * state.x, sum.y + weight * state.y, sum.z + weight * state.z,
           sum.w + weight * state.w};
  }

  // A thread takes a column, for all the members. It asks for their inputs first, so that those
  // arrive while it multiplies.
  __device__ void Project(int64_t step, const float* from, int begin, int end) const {
    const auto* states = reinterpret_cast<const float4*>(from);
    for (int column = begin + static_cast<int>(threadIdx.x); column < end; column += Threads()) {
      float inputs[kSequencesPerBlock];
      LODE_UNROLL
      for (int member = 0; member < kSequencesPerBlock; ++member) {
        const bool running = step < sequences_.lengths[member];
        inputs[member] = running ? layer_.input[RowAt(member, step) * columns_ + column] : 0;
      }
      const float bias = layer_.bias != nullptr ? layer_.bias[column] : 0;
      float4 sum = {0, 0, 0, 0};
      LODE_UNROLL_BY(8)
      for (int k = 0; k < cached_rows_; ++k)
        AddScaled(weights_[k * pitch_ + column], states[k], sum);
      LODE_UNROLL_BY(16)
      for (int k = cached_rows_; k < size_; ++k) {
        AddScaled(WeightsFrom(begin)[k * (end - begin) + column - begin], states[k], sum);
      }
      const float sums[kSequencesPerBlock] = {sum.x, sum.y, sum.z, sum.w};
      LODE_UNROLL
      for (int member = 0; member < kSequencesPerBlock; ++member) {
        inputs_[member * columns_ + column] = inputs[member];
        sums_[member * columns_ + column] = sums[member] + bias;
      }
    }
    __syncthreads();
  }

  // Calls visit(unit, index of its state) for the units of the running sequences.
  template <class Visitor>
  __device__ void ForEachUnit(int64_t step, const Visitor& visit) const {
    for (int i = static_cast<int>(threadIdx.x); i < kSequencesPerBlock * size_; i += Threads()) {
      const int member = i / size_;
      const int j = i - member * size_;
      if (step >= sequences_.lengths[member]) continue;
      visit(
          {RowAt(member, step), j, inputs_ + member * columns_, sums_ + member * columns_, nullptr},
          j * kSequencesPerBlock + member);
    }
    __syncthreads();
  }

  const Layer& layer_;
  int64_t first_sequence_;
  int size_;
  int columns_;
  int cached_rows_;  // Of the weights. The rest are read from the L2 cache at each step.
  int pitch_;
  BlockSequences& sequences_;
  float* states_;  // [D, members].
  float* extra_;   // Likewise: an LSTM's cells, or a GRU's reset states.
  float* inputs_;  // [members, columns].
  float* sums_;    // Likewise.
  float* weights_;
};

__global__ void __launch_bounds__(kMostRecurrentThreads, 1)
    ResidentKernel(Layer first, Layer second, int64_t first_blocks, int cached_rows) {
  const bool in_first = blockIdx.x < first_blocks;
  const Layer layer = in_first ? first : second;
  const int64_t block = blockIdx.x - (in_first ? 0 : first_blocks);
  ResidentBlock(layer, block * kSequencesPerBlock, cached_rows).Run();
}

// Of one or two layers that have the same size and number of gates.
absl::Status RecurInOneLaunch(absl::Span<const Layer> layers, Scratch& scratch,
                              cuda::Context& gpu) {
  Layer first = layers.front();
  Layer second = layers.back();
  const int64_t row_bytes = CachedWeightsPitch(first) * sizeof(float);
  const int64_t room = gpu.max_shared_bytes() - BlockStateBytes(first);
  const int64_t cached_rows = std::min(first.size, room / row_bytes);
  // Rows that are read at each step must be adjacent in memory, or no read would coalesce.
  if (cached_rows < first.size && first.cell.is_of_rnn()) {
    LODE_RETURN_IF_ERROR(TransposeWeights(first, scratch, gpu));
  }
  if (cached_rows < first.size && second.cell.is_of_rnn() && layers.size() > 1) {
    LODE_RETURN_IF_ERROR(TransposeWeights(second, scratch, gpu));
  }
  const auto blocks_of = [](const Layer& layer) {
    return cuda::DivideUp(layer.sequences.count, kSequencesPerBlock);
  };
  const int64_t warps = cuda::DivideUp(kSequencesPerBlock * first.size, cuda::kWarpSize);
  const cuda::Grid grid = {
      .blocks = blocks_of(first) + (layers.size() > 1 ? blocks_of(second) : 0),
      .threads =
          static_cast<int>(std::min<int64_t>(warps * cuda::kWarpSize, kMostRecurrentThreads)),
      .shared_bytes = static_cast<size_t>(BlockStateBytes(first) + cached_rows * row_bytes)};
  return gpu.Launch(ResidentKernel, grid, first, second, blocks_of(first),
                    static_cast<int>(cached_rows));
}

absl::Status RecurStepByStep(const Layer& layer, Scratch& scratch, cuda::Context& gpu) {
  const int64_t count = layer.sequences.count;
  if (count == 0) return absl::OkStatus();  // Padded, it may still have any number of steps.
  const int64_t size = layer.size;
  const int64_t columns = layer.columns();
  auto* states = scratch.Take<float>(count * size);
  auto* extra = scratch.Take<float>(count * size);  // An LSTM's cells, or a GRU's reset states.
  auto* sums = scratch.Take<float>(count * columns);
  const auto project = [&](const float* from, int64_t begin, int64_t end) {
    const bool transposed = layer.cell.is_of_rnn();
    return gpu.Multiply(
        {.rows = count,
         .columns = end - begin,
         .depth = size,
         .a = {from, size},
         .b = {layer.weights + begin * size, transposed ? size : end - begin, 0, transposed},
         .out = {sums + begin, columns}});
  };
  LODE_RETURN_IF_ERROR(gpu.ForEach(
      count * size, [=] __device__(int64_t i) { layer.Start(i, states[i], extra[i]); }));
  const int phases = layer.direct_columns() < columns ? 2 : 1;
  for (int64_t step = 0; step < layer.longest; ++step) {
    for (int phase = 0; phase < phases; ++phase) {
      LODE_RETURN_IF_ERROR(phase == 0 ? project(states, 0, layer.direct_columns())
                                      : project(extra, layer.direct_columns(), columns));
      const bool resets = phase + 1 < phases;
      LODE_RETURN_IF_ERROR(gpu.ForEach(count * size, [=] __device__(int64_t i) {
        const auto [s, j] = cuda::Divide(i, size);
        if (step >= layer.sequences.Length(s)) return;
        const int64_t row = layer.RowAt(s, step);
        const Layer::Unit unit = {row, j, layer.input + row * columns, sums + s * columns,
                                  layer.bias};
        if (resets) {
          extra[i] = layer.ResetState(unit, states[i]);
        } else {
          layer.Update(unit, states[i], extra[i]);
        }
      }));
    }
  }
  return gpu.ForEach(count * size,
                     [=] __device__(int64_t i) { layer.Finish(i, states[i], extra[i]); });
}

}  // namespace

absl::Status RecurOnGpu(absl::Span<const Layer> layers, Scratch& scratch, cuda::Context& gpu) {
  const Layer& first = layers.front();
  if (first.size != layers.back().size || first.columns() != layers.back().columns()) {
    LODE_RETURN_IF_ERROR(RecurOnGpu(layers.first(1), scratch, gpu));
    return RecurOnGpu(layers.last(1), scratch, gpu);
  }
  if (first.size == 0) return absl::OkStatus();
  if (first.size * first.columns() <= kMostResidentWeights) {
    return RecurInOneLaunch(layers, scratch, gpu);
  }
  for (const Layer& layer : layers) LODE_RETURN_IF_ERROR(RecurStepByStep(layer, scratch, gpu));
  return absl::OkStatus();
}

}  // namespace lode::kernels
