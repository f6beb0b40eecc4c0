#include "ops/simd/recurrent/time_steps.h"

#include <algorithm>
#include <numeric>

#include "framework/base/parallel.h"
#include "ops/simd/matmul/tiles.h"

namespace lode::simd {
namespace {

int64_t Length(const RecurrentBatch& batch, int64_t sequence) {
  return batch.offsets[sequence + 1] - batch.offsets[sequence];
}

int64_t Row(const RecurrentBatch& batch, int64_t sequence, int64_t step) {
  const int64_t time = batch.reverse ? Length(batch, sequence) - 1 - step : step;
  return batch.time_major ? time * batch.sequences + sequence : batch.offsets[sequence] + time;
}

const float* Input(const RecurrentBatch& batch, int64_t row) {
  return batch.input + (batch.row_index ? batch.row_index[row] : row) * batch.input_stride;
}

float* Trace(const RecurrentBatch& batch, int64_t row) {
  return batch.trace != nullptr ? batch.trace + row * batch.trace_stride : nullptr;
}

}  // namespace

StepGroup::StepGroup(const RecurrentBatch& batch, std::span<const int64_t> sequences, float* memory,
                     int64_t stride)
    : batch_(batch),
      sequences_(sequences),
      running_(sequences.size()),
      memory_(memory),
      stride_(stride),
      lanes_(Lanes()),
      width_(RoundUp(batch.size, lanes_)) {}

void StepGroup::Load(int64_t field, const float* values) const {
  for (size_t i = 0; i < sequences_.size(); ++i) {
    float* to = memory_ + i * stride_ + field * width_;
    std::fill_n(to, width_, 0.0F);
    if (values != nullptr) std::copy_n(values + sequences_[i] * batch_.size, batch_.size, to);
  }
}

void StepGroup::Save(int64_t field, float* values) const {
  for (size_t i = 0; values != nullptr && i < sequences_.size(); ++i) {
    std::copy_n(memory_ + i * stride_ + field * width_, batch_.size,
                values + sequences_[i] * batch_.size);
  }
}

bool StepGroup::Advance() {
  ++step_;
  while (running_ > 0 && Length(batch_, sequences_[running_ - 1]) <= step_) --running_;
  for (size_t i = 0; i < running_; ++i) {
    const int64_t s = sequences_[i];
    const int64_t row = Row(batch_, s, step_);
    const int64_t next = Row(batch_, s, std::min(step_ + 1, Length(batch_, s) - 1));
    members_[i] = {memory_ + i * stride_,
                   Input(batch_, row),
                   Input(batch_, next),
                   batch_.hidden + row * batch_.hidden_stride,
                   batch_.hidden + next * batch_.hidden_stride,
                   Trace(batch_, row),
                   Trace(batch_, next),
                   row,
                   next};
  }
  return running_ > 0;
}

void StepGroup::Project(int64_t from, int64_t first_gate, int64_t gates, const float* bias) const {
  // The first product of all is often of a zero state.
  const bool zero = step_ == 0 && first_gate == 0 && batch_.initial_hidden == nullptr;
  Multiply({.rows = static_cast<int64_t>(running_),
            .columns = gates * width_,
            .depth = zero ? 0 : batch_.size,
            .a = memory_ + from * width_,
            .a_stride = stride_,
            .b = batch_.packed_weights + first_gate * width_ * batch_.size,
            .b_panel_stride = PanelSize(batch_.size, lanes_),
            .b_step = lanes_,
            .c = memory_ + first_gate * width_,
            .c_stride = stride_,
            .epilogue = {.bias = bias ? bias + first_gate * width_ : nullptr}});
}

void StepGroup::ProjectBack(int64_t first_gate, int64_t gates, int64_t to, bool accumulate) const {
  Tap taps[4];
  for (int64_t i = 0; i < gates; ++i) {
    const int64_t first_column = (first_gate + i) * width_;
    taps[i] = {first_column, first_column / lanes_ * batch_.size};
  }
  Multiply({.rows = static_cast<int64_t>(running_),
            .columns = width_,
            .depth = batch_.size,
            .taps = {taps, static_cast<size_t>(gates)},
            .a = memory_,
            .a_stride = stride_,
            .b = batch_.packed_weights,
            .b_panel_stride = PanelSize(batch_.size, lanes_),
            .b_step = lanes_,
            .c = memory_ + to * width_,
            .c_stride = stride_,
            .epilogue = {.accumulate = accumulate}});
}

void ForEachGroup(const RecurrentBatch& batch, int64_t fields, Scratch& scratch,
                  absl::FunctionRef<void(StepGroup&)> run) {
  const int64_t count = batch.sequences;
  if (count == 0 || batch.size == 0) return;
  auto* order = scratch.Take<int64_t>(count);
  std::iota(order, order + count, 0);
  std::sort(order, order + count, [&](int64_t a, int64_t b) {
    return std::pair(Length(batch, b), a) < std::pair(Length(batch, a), b);
  });
  const int64_t rows = batch.offsets[count] - batch.offsets[0];
  const int64_t tasks = std::min<int64_t>(TasksFor(rows * batch.size * batch.size), count);
  const int64_t stride = SkewedStride(fields * RoundUp(batch.size, Lanes()));
  const int64_t task_memory = std::min(DivideUp(count, tasks), StepGroup::kMaxSequences) * stride;
  auto* memory = scratch.Take<float>(tasks * task_memory);
  ParallelFor(tasks, [&](int64_t task) {
    // Dealing back and forth evens out the lengths.
    const auto dealt = [&](int64_t round) {
      return round * tasks + (round % 2 ? tasks - 1 - task : task);
    };
    for (int64_t round = 0; dealt(round) < count;) {
      std::array<int64_t, StepGroup::kMaxSequences> sequences;
      size_t size = 0;
      while (size < StepGroup::kMaxSequences && dealt(round) < count)
        sequences[size++] = order[dealt(round++)];
      StepGroup group(batch, {sequences.data(), size}, memory + task * task_memory, stride);
      run(group);
    }
  });
}

const float* PaddedToFields(const float* values, int64_t parts, int64_t size, Scratch& scratch) {
  const int64_t width = RoundUp(size, Lanes());
  if (values == nullptr || width == size) return values;
  auto* padded = scratch.Take<float>(parts * width);
  std::fill_n(padded, parts * width, 0.0F);
  for (int64_t i = 0; i < parts; ++i) std::copy_n(values + i * size, size, padded + i * width);
  return padded;
}

}  // namespace lode::simd
