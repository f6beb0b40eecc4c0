// The way back is itself a recurrent layer, which runs the other way over the trace. Its state is
// the gradient of the hidden state, and its output the gradient of the input.
#include "ops/simd/recurrent/recurrent_backward.h"

#include "ops/simd/base/targets.h"
#include "ops/simd/matmul/tiles.h"
#include "ops/simd/recurrent/time_steps.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/recurrent/recurrent_backward.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

// The gradient of a function's argument, given that of its value y.
HWY_INLINE Vec ActivationDerivative(CellActivation activation, Vec y, Vec gradient) {
  if (activation == CellActivation::kSigmoid) return gradient * hn::NegMulAdd(y, y, y);
  if (activation == CellActivation::kTanh) return gradient * hn::NegMulAdd(y, y, Splat(1));
  return activation == CellActivation::kRelu ? hn::IfThenElseZero(y > Splat(0), gradient)
                                             : gradient;
}

// One sequence at one step. Its fields hold the gradients of the gates, and then of the states.
struct Step {
  HWY_INLINE float* Field(int field) const { return member.fields + field * RoundUp(size, kLanes); }
  HWY_INLINE Vec Traced(int field, int64_t i, int64_t n) const {
    __builtin_prefetch(member.next_input + field * size + i, 0, 2);
    return Load(member.input + field * size + i, n);
  }
  // From both the later steps and the layer's output.
  HWY_INLINE Vec OfHidden(int field, int64_t i, int64_t n) const {
    __builtin_prefetch(d_hidden + member.next_row * d_hidden_stride + i, 0, 2);
    return Load(Field(field) + i) + Load(d_hidden + member.row * d_hidden_stride + i, n);
  }
  HWY_INLINE Vec SetGate(int field, Vec gradient, int64_t i, int64_t n) const {
    __builtin_prefetch(next_output + field * size + i, 0, 2);
    Store(gradient, Field(field) + i);
    Store(gradient, member.output + field * size + i, n);
    return gradient;
  }

  StepGroup::Member member;
  int64_t size;
  CellActivation gate;
  CellActivation candidate;
  const float* d_hidden;
  int64_t d_hidden_stride;
  const float* next_output;
};

class WayBack {
 public:
  WayBack(const RecurrentBatch& batch, const RecurrentGradients& gradients)
      : forward_(batch), gradients_(gradients) {}

  // Calls step(group) at each time step. Only an LSTM has `cells`.
  void Run(int gates, const LstmCellGradients* cells, Scratch& scratch,
           absl::FunctionRef<void(const StepGroup&)> step) const {
    const RecurrentBatch back = {.size = forward_.size,
                                 .offsets = forward_.offsets,
                                 .sequences = forward_.sequences,
                                 .time_major = forward_.time_major,
                                 .reverse = !forward_.reverse,
                                 .input = forward_.trace,
                                 .input_stride = forward_.trace_stride,
                                 .packed_weights = gradients_.transposed_weights,
                                 .hidden = gradients_.d_input,
                                 .hidden_stride = forward_.input_stride};
    ForEachGroup(back, gates + (cells != nullptr ? 2 : 1), scratch, [&](StepGroup& group) {
      group.Load(gates, gradients_.d_last_hidden);
      if (cells != nullptr) group.Load(gates + 1, cells->d_last);
      while (group.Advance()) step(group);
      group.Save(gates, gradients_.d_initial_hidden);
      if (cells != nullptr) group.Save(gates + 1, cells->d_initial);
    });
  }

  // Calls body(step, index, lanes) for each vector of each running sequence.
  template <class Body>
  HWY_NOINLINE HWY_FLATTEN void ForEachUnit(const StepGroup& group, const Body body) const {
    for (const StepGroup::Member& member : group.members()) {
      const Step step = {member,
                         forward_.size,
                         forward_.gate,
                         forward_.candidate,
                         gradients_.d_hidden,
                         forward_.hidden_stride,
                         gradients_.d_input + member.next_row * forward_.input_stride};
      ForEachVector(step.size, [&](int64_t i, int64_t n) { body(step, i, n); });
    }
  }

 private:
  const RecurrentBatch& forward_;
  const RecurrentGradients& gradients_;
};

void RunSimpleBack(const RecurrentBatch& batch, const RecurrentGradients& gradients,
                   Scratch& scratch) {
  const WayBack back(batch, gradients);
  back.Run(1, nullptr, scratch, [&](const StepGroup& group) {
    back.ForEachUnit(group, [](const Step& step, int64_t i, int64_t n) {
      step.SetGate(
          0, ActivationDerivative(step.candidate, step.Traced(0, i, n), step.OfHidden(1, i, n)), i,
          n);
    });
    group.ProjectBack(0, 1, 1, /*accumulate=*/false);
  });
}

enum GruField { kUpdate, kReset, kProposal, kGruHidden };

void RunGruBack(const RecurrentBatch& batch, bool origin_mode, const RecurrentGradients& gradients,
                Scratch& scratch) {
  const WayBack back(batch, gradients);
  back.Run(3, nullptr, scratch, [&](const StepGroup& group) {
    back.ForEachUnit(group, [origin_mode](const Step& step, int64_t i, int64_t n) {
      const Vec d_hidden = step.OfHidden(kGruHidden, i, n);
      const Vec update = step.Traced(kUpdate, i, n);
      const Vec proposal = step.Traced(kProposal, i, n);
      const Vec before = step.Traced(3 + kTracedState, i, n);
      const Vec change = origin_mode ? before - proposal : proposal - before;
      const Vec d_proposal = d_hidden * (origin_mode ? Splat(1) - update : update);
      step.SetGate(kUpdate, ActivationDerivative(step.gate, update, d_hidden * change), i, n);
      step.SetGate(kProposal, ActivationDerivative(step.candidate, proposal, d_proposal), i, n);
      Store(d_hidden - d_proposal, step.Field(kGruHidden) + i);
    });
    group.ProjectBack(kProposal, 1, kReset, /*accumulate=*/false);  // The gradient of r * h.
    back.ForEachUnit(group, [](const Step& step, int64_t i, int64_t n) {
      const Vec d_product = Load(step.Field(kReset) + i);
      const Vec reset = step.Traced(kReset, i, n);
      const Vec d_reset = d_product * step.Traced(3 + kTracedState, i, n);
      step.SetGate(kReset, ActivationDerivative(step.gate, reset, d_reset), i, n);
      float* d_before = step.Field(kGruHidden) + i;
      Store(hn::MulAdd(d_product, reset, Load(d_before)), d_before);
    });
    group.ProjectBack(kUpdate, 2, kGruHidden, /*accumulate=*/true);
  });
}

void RunLateResetGruBack(const RecurrentBatch& batch, const RecurrentGradients& gradients,
                         float* d_sums, Scratch& scratch) {
  const WayBack back(batch, gradients);
  const int64_t stride = batch.input_stride;
  back.Run(3, nullptr, scratch, [&](const StepGroup& group) {
    back.ForEachUnit(group, [d_sums, stride](const Step& step, int64_t i, int64_t n) {
      const Vec d_hidden = step.OfHidden(kGruHidden, i, n);
      const Vec reset = step.Traced(0, i, n);
      const Vec kept = step.Traced(1, i, n);
      const Vec proposal = step.Traced(kProposal, i, n);
      const Vec d_before = d_hidden * kept;
      const Vec d_sum = ActivationDerivative(CellActivation::kTanh, proposal, d_hidden - d_before);
      const Vec d_reset = d_sum * step.Traced(3 + kTracedInner, i, n);
      const Vec d_kept = d_hidden * (step.Traced(3 + kTracedState, i, n) - proposal);
      step.SetGate(0, ActivationDerivative(CellActivation::kSigmoid, reset, d_reset), i, n);
      step.SetGate(1, ActivationDerivative(CellActivation::kSigmoid, kept, d_kept), i, n);
      step.SetGate(kProposal, d_sum, i, n);
      Store(d_sum * reset, step.Field(kProposal) + i);
      Store(d_before, step.Field(kGruHidden) + i);
      float* sums = d_sums + step.member.row * stride + i;
      for (int gate = 0; gate < 3; ++gate)
        Store(Load(step.Field(gate) + i), sums + gate * step.size, n);
    });
    group.ProjectBack(0, 3, kGruHidden, /*accumulate=*/true);
  });
}

enum LstmField { kOutput = 3, kLstmHidden, kCell };

void RunLstmBack(const RecurrentBatch& batch, const LstmCells& cells,
                 const RecurrentGradients& gradients, const LstmCellGradients& cell_gradients,
                 Scratch& scratch) {
  const WayBack back(batch, gradients);
  const int candidate = cells.candidate_first ? 0 : 2;
  const int input = cells.candidate_first ? 1 : 0;
  const float* d_cells = cell_gradients.d_out;
  back.Run(4, &cell_gradients, scratch, [&](const StepGroup& group) {
    back.ForEachUnit(group, [=](const Step& step, int64_t i, int64_t n) {
      // Returns the gate's value, and adds to `d_seen` what goes back through its peephole.
      const auto gate = [&](int field, int peephole, Vec d_gate, Vec& d_seen) {
        const Vec value = step.Traced(field, i, n);
        const Vec d_sum = step.SetGate(field, ActivationDerivative(step.gate, value, d_gate), i, n);
        if (cells.peepholes != nullptr) {
          AddProduct(d_seen, d_sum, Load(cells.peepholes + peephole * step.size + i, n));
        }
        return value;
      };
      const Vec d_hidden = step.OfHidden(kLstmHidden, i, n);
      const Vec activated = step.Traced(4 + kTracedActivatedCell, i, n);
      Vec d_cell = Load(step.Field(kCell) + i);
      if (d_cells != nullptr) d_cell += Load(d_cells + step.member.row * cells.out_stride + i, n);
      const Vec shown = gate(kOutput, 2, d_hidden * activated, d_cell);
      d_cell += ActivationDerivative(cells.activation, activated, d_hidden * shown);

      const Vec proposal = step.Traced(candidate, i, n);
      Vec d_before = Splat(0);
      const Vec admitted = gate(input, 0, d_cell * proposal, d_before);
      const Vec kept = gate(input + 1, 1, d_cell * step.Traced(4 + kTracedInner, i, n), d_before);
      step.SetGate(candidate, ActivationDerivative(step.candidate, proposal, d_cell * admitted), i,
                   n);
      Store(hn::MulAdd(d_cell, kept, d_before), step.Field(kCell) + i);
    });
    group.ProjectBack(0, 4, kLstmHidden, /*accumulate=*/false);
  });
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

void SimpleRecurrenceBackward(const RecurrentBatch& batch, const RecurrentGradients& gradients,
                              Scratch& scratch) {
  LODE_DISPATCH(RunSimpleBack)(batch, gradients, scratch);
}

void LateResetGruBackward(const RecurrentBatch& batch, const RecurrentGradients& gradients,
                          float* d_sums, Scratch& scratch) {
  LODE_DISPATCH(RunLateResetGruBack)(batch, gradients, d_sums, scratch);
}

void GruBackward(const RecurrentBatch& batch, bool origin_mode, const RecurrentGradients& gradients,
                 Scratch& scratch) {
  LODE_DISPATCH(RunGruBack)(batch, origin_mode, gradients, scratch);
}

void LstmBackward(const RecurrentBatch& batch, const LstmCells& cells,
                  const RecurrentGradients& gradients, const LstmCellGradients& cell_gradients,
                  Scratch& scratch) {
  LODE_DISPATCH(RunLstmBack)(batch, cells, gradients, cell_gradients, scratch);
}

}  // namespace lode::simd
#endif
