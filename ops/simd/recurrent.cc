#include "ops/simd/recurrent.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "framework/base/parallel.h"
#include "ops/simd/gemm.h"
#include "ops/simd/targets.h"
#include "ops/simd/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/recurrent.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

// The most sequences that advance together. More would push the weights out of the cache.
constexpr int64_t kGroupSize = 64;

int64_t Length(const RecurrentBatch& batch, int64_t sequence) {
  return batch.offsets[sequence + 1] - batch.offsets[sequence];
}

// Sequences that advance together, longest first, so that those still running are always the first
// few. Each has a row of working memory, made of slots of D floats padded to whole vectors.
class Group {
 public:
  // One running sequence at the current step.
  struct Member {
    float* slots;
    int64_t row;
    const float* input;
    const float* next_input;  // Worth prefetching: the hardware cannot follow this many streams.
  };

  Group(const RecurrentBatch& batch, std::span<const int64_t> sequences, float* memory,
        int64_t stride)
      : batch_(batch), sequences_(sequences), memory_(memory), stride_(stride) {}

  // Fills a slot from [sequences, D] values, or with zeros.
  void Initialize(int64_t slot, const float* values) const {
    for (size_t i = 0; i < sequences_.size(); ++i) {
      float* to = memory_ + i * stride_ + slot * width_;
      std::fill_n(to, width_, 0.0F);
      if (values != nullptr) std::copy_n(values + sequences_[i] * batch_.size, batch_.size, to);
    }
  }

  // Moves to the next step. Returns false when every sequence has ended.
  bool Advance() {
    ++step_;
    while (!sequences_.empty() && Length(batch_, sequences_.back()) <= step_) {
      sequences_ = sequences_.first(sequences_.size() - 1);
    }
    for (size_t i = 0; i < sequences_.size(); ++i) {
      const int64_t s = sequences_[i];
      const int64_t row = Row(s, step_);
      const int64_t next = Row(s, std::min(step_ + 1, Length(batch_, s) - 1));
      members_[i] = {memory_ + i * stride_, row, Input(row), Input(next)};
    }
    return !sequences_.empty();
  }

  std::span<const Member> members() const { return {members_.data(), sequences_.size()}; }

  // Fills the slots of some gates with slot `from` times their weights, plus their padded bias.
  void Project(int64_t from, int64_t first_gate, int64_t gates, const float* bias) const {
    // The first product of all is often of a zero state.
    const bool zero = step_ == 0 && first_gate == 0 && batch_.initial_hidden == nullptr;
    const int64_t panel = PanelSize(batch_.size, kLanes);
    Multiply({.rows = static_cast<int64_t>(sequences_.size()),
              .columns = gates * width_,
              .depth = zero ? 0 : batch_.size,
              .a = memory_ + from * width_,
              .a_stride = stride_,
              .b = batch_.packed_weights + first_gate * width_ / kLanes * panel,
              .b_panel_stride = panel,
              .b_step = kLanes,
              .c = memory_ + first_gate * width_,
              .c_stride = stride_,
              .epilogue = {.bias = bias ? bias + first_gate * width_ : nullptr}});
  }

 private:
  int64_t Row(int64_t sequence, int64_t step) const {
    return batch_.reverse ? batch_.offsets[sequence + 1] - 1 - step
                          : batch_.offsets[sequence] + step;
  }
  const float* Input(int64_t row) const {
    return batch_.input + (batch_.row_index ? batch_.row_index[row] : row) * batch_.input_stride;
  }

  const RecurrentBatch& batch_;
  std::span<const int64_t> sequences_;
  float* memory_;
  int64_t stride_;
  int64_t width_ = RoundUp(batch_.size, kLanes);
  int64_t step_ = -1;
  std::array<Member, kGroupSize> members_;
};

// Deals the sequences to threads, which never wait for each other, and runs them group by group.
void ForEachGroup(const RecurrentBatch& batch, int64_t slots, Scratch& scratch,
                  absl::FunctionRef<void(Group&)> run) {
  const int64_t count = batch.sequences;
  if (count == 0 || batch.size == 0) return;
  auto* order = scratch.Take<int64_t>(count);
  std::iota(order, order + count, 0);
  std::sort(order, order + count, [&](int64_t a, int64_t b) {
    return std::pair(Length(batch, b), a) < std::pair(Length(batch, a), b);
  });
  const int64_t rows = batch.offsets[count] - batch.offsets[0];
  const int64_t tasks = std::min<int64_t>(TasksFor(rows * batch.size * batch.size), count);
  const int64_t stride = SkewedStride(slots * RoundUp(batch.size, kLanes));
  const int64_t task_memory = std::min(DivideUp(count, tasks), kGroupSize) * stride;
  auto* memory = scratch.Take<float>(tasks * task_memory);
  ParallelFor(tasks, [&](int64_t task) {
    // Dealing back and forth evens out the lengths.
    const auto dealt = [&](int64_t round) {
      return round * tasks + (round % 2 ? tasks - 1 - task : task);
    };
    for (int64_t round = 0; dealt(round) < count;) {
      std::array<int64_t, kGroupSize> sequences;
      size_t size = 0;
      while (size < kGroupSize && dealt(round) < count) sequences[size++] = order[dealt(round++)];
      Group group(batch, {sequences.data(), size}, memory + task * task_memory, stride);
      run(group);
    }
  });
}

// Copies `parts` runs of `size` floats to slots. Null stays null.
const float* Padded(const float* values, int64_t parts, int64_t size, Scratch& scratch) {
  const int64_t width = RoundUp(size, kLanes);
  if (values == nullptr || width == size) return values;
  auto* padded = scratch.Take<float>(parts * width);
  std::fill_n(padded, parts * width, 0.0F);
  for (int64_t i = 0; i < parts; ++i) std::copy_n(values + i * size, size, padded + i * width);
  return padded;
}

// Reads what goes into the gates of one sequence: its input plus its projected state. The gates
// are the first slots.
struct GateReader {
  HWY_INLINE Vec operator()(int gate, int64_t i, int64_t n) const {
    __builtin_prefetch(member.next_input + gate * size + i, 0, 2);
    return Load(member.input + gate * size + i, n) + Load(Slot(gate) + i);
  }
  HWY_INLINE float* Slot(int slot) const { return member.slots + slot * width; }

  Group::Member member;
  int64_t size;
  int64_t width = RoundUp(size, kLanes);
};

enum GruSlot { kUpdate, kReset, kProposal, kGruHidden, kGruSlots };

// Leaves r * h in the reset gate's slot.
HWY_NOINLINE HWY_FLATTEN void ResetGru(const GateReader gates) {
  ForEachVector(gates.size, [&](int64_t i, int64_t n) {
    const Vec reset = Quotient(Sigmoid(gates(kReset, i, n)));
    Store(reset * Load(gates.Slot(kGruHidden) + i), gates.Slot(kReset) + i);
  });
}

HWY_NOINLINE HWY_FLATTEN void UpdateGru(const GateReader gates, bool origin_mode, float* out) {
  // 1 - sigmoid(x) is sigmoid(-x).
  const Vec sign = Splat(origin_mode ? -1 : 1);
  ForEachVector(gates.size, [&](int64_t i, int64_t n) {
    const Vec update = Quotient(Sigmoid(gates(kUpdate, i, n) * sign));
    const Vec proposal = Quotient(Tanh(gates(kProposal, i, n)));
    const Vec kept = (Splat(1) - update) * Load(gates.Slot(kGruHidden) + i);
    const Vec hidden = hn::MulAdd(update, proposal, kept);
    Store(hidden, gates.Slot(kGruHidden) + i);
    Store(hidden, out + i, n);
  });
}

void RunGru(const RecurrentBatch& batch, bool origin_mode, Scratch& scratch) {
  const float* bias = Padded(batch.bias, 3, batch.size, scratch);
  ForEachGroup(batch, kGruSlots, scratch, [&](Group& group) {
    group.Initialize(kGruHidden, batch.initial_hidden);
    while (group.Advance()) {
      group.Project(kGruHidden, kUpdate, 2, bias);
      for (const Group::Member& member : group.members()) ResetGru({member, batch.size});
      group.Project(kReset, kProposal, 1, bias);
      for (const Group::Member& member : group.members()) {
        UpdateGru({member, batch.size}, origin_mode,
                  batch.hidden + member.row * batch.hidden_stride);
      }
    }
  });
}

enum LstmSlot { kCandidate, kInput, kForget, kOutput, kLstmHidden, kCell, kLstmSlots };

// Two loops, since one long chain of dependent steps would leave the processor waiting.
HWY_NOINLINE HWY_FLATTEN void UpdateLstm(const GateReader gates, const float* peepholes,
                                         float* out) {
  float* cells = gates.Slot(kCell);
  const auto gate = [&](int slot, Vec cell, int64_t i, int64_t n) {
    const Vec x = gates(slot, i, n);
    if (peepholes == nullptr) return Sigmoid(x);
    return Sigmoid(hn::MulAdd(Load(peepholes + (slot - kInput) * gates.width + i), cell, x));
  };
  ForEachVector(gates.size, [&](int64_t i, int64_t n) {
    const Vec cell = Load(cells + i);
    const Vec added = Product(gate(kInput, cell, i, n), Tanh(gates(kCandidate, i, n)));
    Store(hn::MulAdd(Quotient(gate(kForget, cell, i, n)), cell, added), cells + i);
  });
  ForEachVector(gates.size, [&](int64_t i, int64_t n) {
    const Vec cell = Load(cells + i);
    const Vec hidden = Product(gate(kOutput, cell, i, n), Tanh(cell));
    Store(hidden, gates.Slot(kLstmHidden) + i);
    Store(hidden, out + i, n);
  });
}

void RunLstm(const RecurrentBatch& batch, const LstmCells& cells, Scratch& scratch) {
  const float* bias = Padded(batch.bias, 4, batch.size, scratch);
  const float* peepholes = Padded(cells.peepholes, 3, batch.size, scratch);
  ForEachGroup(batch, kLstmSlots, scratch, [&](Group& group) {
    group.Initialize(kLstmHidden, batch.initial_hidden);
    group.Initialize(kCell, cells.initial);
    while (group.Advance()) {
      group.Project(kLstmHidden, kCandidate, 4, bias);
      for (const Group::Member& member : group.members()) {
        const GateReader gates{member, batch.size};
        UpdateLstm(gates, peepholes, batch.hidden + member.row * batch.hidden_stride);
        if (cells.out == nullptr) continue;
        std::copy_n(gates.Slot(kCell), batch.size, cells.out + member.row * cells.out_stride);
      }
    }
  });
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

namespace {

// Packs the gates of a [D, gates * D] matrix one by one, so that each starts at a whole vector.
void PackGates(const float* weights, int64_t size, int64_t gates, float* packed) {
  for (int64_t gate = 0; gate < gates; ++gate) {
    PackMatrix({weights + gate * size, gates * size}, size, size,
               packed + gate * PackedMatrixSize(size, size));
  }
}

}  // namespace

int64_t PackedGruSize(int64_t size) { return 3 * PackedMatrixSize(size, size); }

void PackGru(const float* weights, int64_t size, float* packed) {
  PackGates(weights, size, 2, packed);
  PackGates(weights + 2 * size * size, size, 1, packed + 2 * PackedMatrixSize(size, size));
}

void Gru(const RecurrentBatch& batch, bool origin_mode, Scratch& scratch) {
  LODE_DISPATCH(RunGru)(batch, origin_mode, scratch);
}

int64_t PackedLstmSize(int64_t size) { return 4 * PackedMatrixSize(size, size); }

void PackLstm(const float* weights, int64_t size, float* packed) {
  PackGates(weights, size, 4, packed);
}

void Lstm(const RecurrentBatch& batch, const LstmCells& cells, Scratch& scratch) {
  LODE_DISPATCH(RunLstm)(batch, cells, scratch);
}

}  // namespace lode::simd
#endif
