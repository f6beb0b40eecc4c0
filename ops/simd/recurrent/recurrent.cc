#include "ops/simd/recurrent/recurrent.h"

#include <algorithm>

#include "ops/simd/base/targets.h"
#include "ops/simd/matmul/tiles.h"
#include "ops/simd/recurrent/time_steps.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/recurrent/recurrent.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

// Each cell is compiled twice: with the usual functions inlined, and with a choice of any.
struct UsualActivations {
  HWY_INLINE static Fraction Gate(Vec x) { return Sigmoid(x); }
  HWY_INLINE static Fraction Candidate(Vec x) { return Tanh(x); }
  HWY_INLINE static Fraction Cell(Vec x) { return Tanh(x); }
};

HWY_NOINLINE Vec Activated(CellActivation activation, Vec x) {
  if (activation == CellActivation::kSigmoid) return Quotient(Sigmoid(x));
  if (activation == CellActivation::kTanh) return Quotient(Tanh(x));
  return activation == CellActivation::kRelu ? AtLeast(x, Splat(0)) : x;
}

struct AnyActivations {
  HWY_INLINE Fraction Gate(Vec x) const { return {Activated(gate, x), Splat(1)}; }
  HWY_INLINE Fraction Candidate(Vec x) const { return {Activated(candidate, x), Splat(1)}; }
  HWY_INLINE Fraction Cell(Vec x) const { return {Activated(cell, x), Splat(1)}; }

  // Calls visit(activations) for each running sequence, with the fastest form of these.
  template <class Visitor>
  HWY_INLINE void ForEachMember(const StepGroup& group, const Visitor& visit) const {
    if (gate == CellActivation::kSigmoid && candidate == CellActivation::kTanh &&
        cell == CellActivation::kTanh) {
      for (const StepGroup::Member& member : group.members()) visit(UsualActivations{}, member);
    } else {
      for (const StepGroup::Member& member : group.members()) visit(*this, member);
    }
  }

  CellActivation gate;
  CellActivation candidate;
  CellActivation cell = CellActivation::kTanh;
};

// The gates of one sequence at one step. Their projected states are in the first fields.
struct Gates {
  HWY_INLINE Vec Input(int gate, int64_t i, int64_t n) const {
    __builtin_prefetch(member.next_input + gate * size + i, 0, 2);
    return Load(member.input + gate * size + i, n);
  }
  HWY_INLINE Vec Sum(int gate, int64_t i, int64_t n) const {
    return Input(gate, i, n) + Load(Field(gate) + i);
  }
  HWY_INLINE float* Field(int field) const { return member.fields + field * width; }
  HWY_INLINE void SetHidden(int field, Vec hidden, int64_t i, int64_t n) const {
    Store(hidden, Field(field) + i);
    __builtin_prefetch(member.next_output + i, 1, 2);
    Store(hidden, member.output + i, n);
  }
  HWY_INLINE Vec Traced(int field, Vec value, int64_t i, int64_t n) const {
    if (member.trace == nullptr) return value;
    __builtin_prefetch(member.next_trace + field * size + i, 0, 2);
    Store(value, member.trace + field * size + i, n);
    return value;
  }
  HWY_INLINE Fraction Traced(int field, Fraction value, int64_t i, int64_t n) const {
    if (member.trace != nullptr) Traced(field, Quotient(value), i, n);
    return value;
  }

  StepGroup::Member member;
  int64_t size;
  int64_t width = RoundUp(size, kLanes);
};

// Calls step(group, bias) at each time step of a layer whose only state is in the last field.
void RunSteps(const RecurrentBatch& batch, int gates, Scratch& scratch,
              absl::FunctionRef<void(const StepGroup&, const float*)> step) {
  const float* bias = PaddedToFields(batch.bias, gates, batch.size, scratch);
  ForEachGroup(batch, gates + 1, scratch, [&](StepGroup& group) {
    group.Load(gates, batch.initial_hidden);
    while (group.Advance()) step(group, bias);
    group.Save(gates, batch.last_hidden);
  });
}

HWY_NOINLINE HWY_FLATTEN void UpdateSimple(const StepGroup::Member& member, int64_t size,
                                           CellActivation activation) {
  const Gates gates = {member, size};
  ForEachVector(gates.size, [&](int64_t i, int64_t n) {
    gates.Traced(1 + kTracedState, Load(gates.Field(1) + i), i, n);
    gates.SetHidden(1, gates.Traced(0, Activated(activation, gates.Sum(0, i, n)), i, n), i, n);
  });
}

void RunSimple(const RecurrentBatch& batch, Scratch& scratch) {
  RunSteps(batch, 1, scratch, [&](const StepGroup& group, const float* bias) {
    group.Project(1, 0, 1, bias);
    for (const auto& member : group.members()) UpdateSimple(member, batch.size, batch.candidate);
  });
}

enum GruField { kUpdate, kReset, kProposal, kGruHidden };

HWY_INLINE Vec NextGruState(Vec hidden, Vec proposal, Vec update, bool origin_mode) {
  const Vec from = origin_mode ? proposal : hidden;
  const Vec to = origin_mode ? hidden : proposal;
  return hn::MulAdd(update, to - from, from);
}

// Leaves r * h in the reset gate's field.
template <class CellActivations>
HWY_NOINLINE HWY_FLATTEN void ResetGru(const StepGroup::Member& member, int64_t size,
                                       CellActivations activations) {
  const Gates gates = {member, size};
  ForEachVector(gates.size, [&](int64_t i, int64_t n) {
    const Vec reset = Quotient(activations.Gate(gates.Sum(kReset, i, n)));
    const Vec hidden = gates.Traced(3 + kTracedState, Load(gates.Field(kGruHidden) + i), i, n);
    gates.Traced(kReset, reset, i, n);
    Store(gates.Traced(3 + kTracedInner, reset * hidden, i, n), gates.Field(kReset) + i);
  });
}

template <class CellActivations>
HWY_NOINLINE HWY_FLATTEN void UpdateGru(const StepGroup::Member& member, int64_t size,
                                        CellActivations activations, bool origin_mode) {
  const Gates gates = {member, size};
  ForEachVector(gates.size, [&](int64_t i, int64_t n) {
    const Vec update = Quotient(activations.Gate(gates.Sum(kUpdate, i, n)));
    const Vec proposal = Quotient(activations.Candidate(gates.Sum(kProposal, i, n)));
    const Vec hidden = Load(gates.Field(kGruHidden) + i);
    gates.Traced(kUpdate, update, i, n);
    gates.Traced(kProposal, proposal, i, n);
    gates.SetHidden(kGruHidden, NextGruState(hidden, proposal, update, origin_mode), i, n);
  });
}

// Calls finish(i, sum) for kVectors vectors of `state` times a gate's weights plus its input.
template <int kVectors, class Finish>
HWY_INLINE void ProjectLoneVectors(const RecurrentBatch& batch, const Gates& gates, int gate,
                                   const float* state, const float* bias, int64_t first,
                                   const Finish& finish) {
  const int64_t size = gates.size;
  const float* weights = batch.packed_weights + (gate * gates.width + first) * size;
  Vec sums[kVectors];
  LODE_UNROLL for (int v = 0; v < kVectors; ++v) {
    sums[v] = bias != nullptr ? Load(bias + gate * gates.width + first + v * kLanes) : Splat(0);
  }
  for (int64_t k = 0; k < size; ++k, weights += kLanes) {
    const Vec x = Splat(state[k]);
    LODE_UNROLL for (int v = 0; v < kVectors; ++v) {
      AddProduct(sums[v], x, Load(weights + v * PanelSize(size, kLanes)));
    }
  }
  LODE_UNROLL for (int v = 0; v < kVectors; ++v) {
    const int64_t i = first + v * kLanes;
    finish(i, sums[v] + gates.Input(gate, i, kLanes));
  }
}

// A lone sequence waits for its weights to stream from L2. With no calls between the products and
// the functions, the one gate's functions overlap the next gate's wait.
template <int kVectors>
HWY_NOINLINE HWY_FLATTEN void StepLoneGru(const RecurrentBatch& batch,
                                          const StepGroup::Member& member, const float* bias,
                                          bool origin_mode) {
  const Gates gates = {member, batch.size};
  const float* hidden = gates.Field(kGruHidden);
  const auto project = [&](int gate, const float* state, const auto& finish) {
    for (int64_t first = 0; first < gates.size; first += kVectors * kLanes) {
      ProjectLoneVectors<kVectors>(batch, gates, gate, state, bias, first, finish);
    }
  };
  project(kReset, hidden, [&](int64_t i, Vec sum) {
    Store(Quotient(Sigmoid(sum)) * Load(hidden + i), gates.Field(kReset) + i);
  });
  project(kUpdate, hidden,
          [&](int64_t i, Vec sum) { Store(Quotient(Sigmoid(sum)), gates.Field(kUpdate) + i); });
  project(kProposal, gates.Field(kReset), [&](int64_t i, Vec sum) {
    const Vec next = NextGruState(Load(hidden + i), Quotient(Tanh(sum)),
                                  Load(gates.Field(kUpdate) + i), origin_mode);
    gates.SetHidden(kGruHidden, next, i, kLanes);
  });
}

// Null for a layer whose gates do not divide into such strips.
auto LoneGruStep(const RecurrentBatch& batch) -> decltype(&StepLoneGru<4>) {
  if constexpr (kTuned) {
    if (batch.trace == nullptr && batch.gate == CellActivation::kSigmoid &&
        batch.candidate == CellActivation::kTanh) {
      if (batch.size % (6 * kLanes) == 0) return StepLoneGru<6>;
      if (batch.size % (4 * kLanes) == 0) return StepLoneGru<4>;
    }
  }
  return nullptr;
}

void RunGru(const RecurrentBatch& batch, bool origin_mode, Scratch& scratch) {
  const AnyActivations any = {batch.gate, batch.candidate};
  const auto lone_step = LoneGruStep(batch);
  RunSteps(batch, 3, scratch, [&](const StepGroup& group, const float* bias) {
    if (lone_step != nullptr && group.members().size() == 1) {
      return lone_step(batch, group.members()[0], bias, origin_mode);
    }
    group.Project(kGruHidden, kUpdate, 2, bias);
    any.ForEachMember(group, [&](auto activations, const StepGroup::Member& member) {
      ResetGru(member, batch.size, activations);
    });
    group.Project(kReset, kProposal, 1, bias);
    any.ForEachMember(group, [&](auto activations, const StepGroup::Member& member) {
      UpdateGru(member, batch.size, activations, origin_mode);
    });
  });
}

// Here and in the LSTM there are two loops, since one long chain of dependent steps would leave
// the processor waiting.
HWY_NOINLINE HWY_FLATTEN void UpdateLateResetGru(const StepGroup::Member& member, int64_t size) {
  const Gates gates = {member, size};
  float* proposals = gates.Field(kProposal);
  ForEachVector(gates.size, [&](int64_t i, int64_t n) {
    const Vec reset = gates.Traced(0, Quotient(Sigmoid(gates.Sum(0, i, n))), i, n);
    const Vec projected = gates.Traced(3 + kTracedInner, Load(proposals + i), i, n);
    Store(hn::MulAdd(reset, projected, gates.Input(kProposal, i, n)), proposals + i);
  });
  ForEachVector(gates.size, [&](int64_t i, int64_t n) {
    const Vec update = gates.Traced(1, Quotient(Sigmoid(gates.Sum(1, i, n))), i, n);
    const Vec proposal = gates.Traced(kProposal, Quotient(Tanh(Load(proposals + i))), i, n);
    const Vec hidden = gates.Traced(3 + kTracedState, Load(gates.Field(kGruHidden) + i), i, n);
    gates.SetHidden(kGruHidden, hn::MulAdd(update, hidden - proposal, proposal), i, n);
  });
}

void RunLateResetGru(const RecurrentBatch& batch, Scratch& scratch) {
  RunSteps(batch, 3, scratch, [&](const StepGroup& group, const float* bias) {
    group.Project(kGruHidden, 0, 3, bias);
    for (const auto& member : group.members()) UpdateLateResetGru(member, batch.size);
  });
}

enum LstmField { kOutput = 3, kLstmHidden, kCell, kLstmFields };

template <class CellActivations>
HWY_NOINLINE HWY_FLATTEN void UpdateLstm(const StepGroup::Member& member, int64_t size,
                                         CellActivations activations, const float* peepholes,
                                         bool candidate_first) {
  const Gates gates = {member, size};
  const int candidate = candidate_first ? 0 : 2;
  const int input = candidate_first ? 1 : 0;
  float* cells = gates.Field(kCell);
  const auto gate = [&](int field, int peephole, Vec cell, int64_t i, int64_t n) {
    Vec x = gates.Sum(field, i, n);
    if (peepholes != nullptr) x = hn::MulAdd(Load(peepholes + peephole * gates.width + i), cell, x);
    return gates.Traced(field, activations.Gate(x), i, n);
  };
  ForEachVector(gates.size, [&](int64_t i, int64_t n) {
    const Vec cell = gates.Traced(4 + kTracedInner, Load(cells + i), i, n);
    const Fraction proposal = activations.Candidate(gates.Sum(candidate, i, n));
    const Vec added = Product(gate(input, 0, cell, i, n), gates.Traced(candidate, proposal, i, n));
    Store(hn::MulAdd(Quotient(gate(input + 1, 1, cell, i, n)), cell, added), cells + i);
  });
  ForEachVector(gates.size, [&](int64_t i, int64_t n) {
    const Vec cell = Load(cells + i);
    const Fraction activated = gates.Traced(4 + kTracedActivatedCell, activations.Cell(cell), i, n);
    gates.Traced(4 + kTracedState, Load(gates.Field(kLstmHidden) + i), i, n);
    gates.SetHidden(kLstmHidden, Product(gate(kOutput, 2, cell, i, n), activated), i, n);
  });
}

void RunLstm(const RecurrentBatch& batch, const LstmCells& cells, Scratch& scratch) {
  const float* bias = PaddedToFields(batch.bias, 4, batch.size, scratch);
  const float* peepholes = PaddedToFields(cells.peepholes, 3, batch.size, scratch);
  const AnyActivations any = {batch.gate, batch.candidate, cells.activation};
  ForEachGroup(batch, kLstmFields, scratch, [&](StepGroup& group) {
    group.Load(kLstmHidden, batch.initial_hidden);
    group.Load(kCell, cells.initial);
    while (group.Advance()) {
      group.Project(kLstmHidden, 0, 4, bias);
      any.ForEachMember(group, [&](auto activations, const StepGroup::Member& member) {
        UpdateLstm(member, batch.size, activations, peepholes, cells.candidate_first);
        if (cells.out == nullptr) return;
        std::copy_n(Gates{member, batch.size}.Field(kCell), batch.size,
                    cells.out + member.row * cells.out_stride);
      });
    }
    group.Save(kLstmHidden, batch.last_hidden);
    group.Save(kCell, cells.last);
  });
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

int64_t TraceStride(int gates, int64_t size) {
  const int last = gates == 4 ? kTracedActivatedCell : gates == 3 ? kTracedInner : kTracedState;
  return SkewedStride((gates + last + 1) * size);
}

// Gate by gate, so that each starts at a whole vector.
void PackGates(const MatrixView& weights, int64_t size, int64_t gates, float* packed) {
  MatrixView one_gate = weights;
  for (int64_t gate = 0; gate < gates; ++gate, one_gate.data += size * weights.column_stride) {
    PackMatrix(one_gate, size, size, packed + gate * PackedMatrixSize(size, size));
  }
}

void SimpleRecurrence(const RecurrentBatch& batch, Scratch& scratch) {
  LODE_DISPATCH(RunSimple)(batch, scratch);
}

void LateResetGru(const RecurrentBatch& batch, Scratch& scratch) {
  LODE_DISPATCH(RunLateResetGru)(batch, scratch);
}

int64_t PackedGruSize(int64_t size) { return 3 * PackedMatrixSize(size, size); }

void PackGru(const float* weights, int64_t size, float* packed) {
  PackGates({weights, 2 * size}, size, 2, packed);
  PackGates({weights + 2 * size * size, size}, size, 1, packed + 2 * PackedMatrixSize(size, size));
}

void Gru(const RecurrentBatch& batch, bool origin_mode, Scratch& scratch) {
  LODE_DISPATCH(RunGru)(batch, origin_mode, scratch);
}

int64_t PackedLstmSize(int64_t size) { return 4 * PackedMatrixSize(size, size); }

void PackLstm(const float* weights, int64_t size, float* packed) {
  PackGates({weights, 4 * size}, size, 4, packed);
}

void Lstm(const RecurrentBatch& batch, const LstmCells& cells, Scratch& scratch) {
  LODE_DISPATCH(RunLstm)(batch, cells, scratch);
}

}  // namespace lode::simd
#endif
