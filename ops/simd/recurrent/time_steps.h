// Batching the sequences of a recurrent layer by time step. Internal to this folder.
#pragma once

#include <array>
#include <span>

#include "absl/functional/function_ref.h"
#include "ops/simd/recurrent/recurrent.h"

namespace lode::simd {

// Sequences that advance together, longest first, so that those still running are always the first
// few. Each has a row of working memory, made of fields of D floats padded to whole vectors.
class StepGroup {
 public:
  // More would push the weights out of the cache.
  static constexpr int64_t kMaxSequences = 64;

  // One running sequence at the current step.
  struct Member {
    float* fields;
    const float* input;
    const float* next_input;  // Worth prefetching: the hardware cannot follow this many streams.
    float* output;
    float* next_output;
    float* trace;  // Null if none is kept.
    float* next_trace;
    int64_t row;
    int64_t next_row;
  };

  StepGroup(const RecurrentBatch& batch, std::span<const int64_t> sequences, float* memory,
            int64_t stride);

  // Fills a field from [sequences, D] values, or with zeros.
  void Load(int64_t field, const float* values) const;
  void Save(int64_t field, float* values) const;

  // Moves to the next step. Returns false when every sequence has ended.
  bool Advance();

  std::span<const Member> members() const { return {members_.data(), running_}; }

  // Fills the fields of some gates with field `from` times their weights, plus their padded bias.
  void Project(int64_t from, int64_t first_gate, int64_t gates, const float* bias) const;
  // Fills field `to` with the sum of the fields of some gates times their weights, or adds that to
  // it.
  void ProjectBack(int64_t first_gate, int64_t gates, int64_t to, bool accumulate) const;

 private:
  const RecurrentBatch& batch_;
  std::span<const int64_t> sequences_;
  size_t running_;
  float* memory_;
  int64_t stride_;
  int64_t lanes_;
  int64_t width_;
  int64_t step_ = -1;
  std::array<Member, kMaxSequences> members_;
};

// Deals the sequences to threads, which never wait for each other, and runs them group by group.
void ForEachGroup(const RecurrentBatch& batch, int64_t fields, Scratch& scratch,
                  absl::FunctionRef<void(StepGroup&)> run);

// Copies `parts` runs of `size` floats to fields. Null stays null.
const float* PaddedToFields(const float* values, int64_t parts, int64_t size, Scratch& scratch);

}  // namespace lode::simd
