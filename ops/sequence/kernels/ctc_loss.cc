// Connectionist temporal classification, by the forward-backward algorithm on logarithms.
#include <algorithm>
#include <cmath>

#include "framework/base/parallel.h"
#include "ops/elementwise/kernels/cast.h"
#include "ops/sequence/args.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {
namespace {

constexpr double kNever = -INFINITY;

double LogOfSum(double a, double b) {
  if (a == kNever || b == kNever) return a == kNever ? b : a;
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

struct CtcBatch {
  template <class Args>
  static absl::StatusOr<CtcBatch> Of(const Args& op) {
    const Shape& shape = op.logits.shape;
    const CtcBatch batch = {
        op.logits_length != nullptr
            ? Sequences::Padded(shape[1], shape[0], op.logits_length, /*time_major=*/true)
            : Sequences::Ragged(op.logits),
        Sequences::Of(op.label, op.label_length),
        ConvertedTo(DType::kFloat64, op.logits, op.scratch).template as<double>(),
        op.label,
        shape.back(),
        op.attrs.blank};
    LODE_RETURN_IF_ERROR(batch.steps.CheckLengths());
    LODE_RETURN_IF_ERROR(batch.labels.CheckLengths());
    for (int64_t s = 0; s < batch.labels.count; ++s) {
      for (int64_t i = 0; i < batch.labels.Length(s); ++i) {
        const int64_t label = batch.ClassOf(s, 2 * i + 1);
        LODE_REQUIRE(label >= 0 && label < batch.classes, "label ", i, " of sequence ", s, " is ",
                     label, ", which is outside the ", batch.classes, " classes");
      }
    }
    return batch;
  }

  // A path goes through states, which are the labels with a blank before, between and after them.
  int64_t States(int64_t s) const { return 2 * labels.Length(s) + 1; }
  int64_t ClassOf(int64_t s, int64_t state) const {
    return state % 2 == 0 ? blank : label.IndexAt(labels.Row(s, state / 2));
  }
  // Whether a path may pass over the blank before this state.
  bool MaySkipTo(int64_t s, int64_t state) const {
    return state >= 2 && ClassOf(s, state) != blank && ClassOf(s, state) != ClassOf(s, state - 2);
  }

  Sequences steps;
  Sequences labels;
  const double* logits;
  const Operand& label;
  int64_t classes;
  int64_t blank;
};

// The paths of one sequence.
class CtcLattice {
 public:
  static int64_t Room(const CtcBatch& batch, int64_t s) {
    return MultiplySizes(batch.steps.Length(s) + 2, batch.States(s) + 1);
  }

  CtcLattice(const CtcBatch& batch, int64_t s, double* room)
      : batch_(batch),
        s_(s),
        steps_(batch.steps.Length(s)),
        states_(batch.States(s)),
        normalizers_(room),
        later_(room + steps_),
        earlier_(later_ + states_) {
    // Before the first step, every path is about to enter the first blank or the first label.
    std::fill_n(earlier_, states_, kNever);
    earlier_[0] = 0;
    for (int64_t step = 0; step < steps_; ++step) {
      const double* logits = Logits(step);
      const double largest = *std::max_element(logits, logits + batch.classes);
      double sum = 0;
      for (int64_t i = 0; i < batch.classes; ++i) sum += std::exp(logits[i] - largest);
      normalizers_[step] = largest + std::log(sum);
      double* before = earlier_ + step * states_;
      for (int64_t state = 0; state < states_; ++state) {
        double paths = LogOfSum(before[state], state > 0 ? before[state - 1] : kNever);
        if (batch.MaySkipTo(s, state)) paths = LogOfSum(paths, before[state - 2]);
        before[states_ + state] = paths + Emission(step, state);
      }
    }
    const double* end = earlier_ + (steps_ + 1) * states_;
    total_ = LogOfSum(end[-1], states_ > 1 ? end[-2] : kNever);
  }

  double Loss() const { return total_ == kNever ? 0 : -total_; }

  // Each step's gradient is its softmax, less the share of the paths that emit each class there.
  void WriteGradient(double d_loss, double* d_logits) const {
    if (total_ == kNever) return;
    for (int64_t state = 0; state < states_; ++state)
      later_[state] = state + 2 >= states_ ? 0 : kNever;
    for (int64_t step = steps_ - 1; step >= 0; --step) {
      double* row = d_logits + batch_.steps.Row(s_, step) * batch_.classes;
      for (int64_t i = 0; i < batch_.classes; ++i)
        row[i] = d_loss * std::exp(Logits(step)[i] - normalizers_[step]);
      for (int64_t state = 0; state < states_; ++state) {
        row[batch_.ClassOf(s_, state)] -=
            d_loss * std::exp(earlier_[(step + 1) * states_ + state] + later_[state] - total_);
        later_[state] += Emission(step, state);
      }
      for (int64_t state = 0; state + 1 < states_; ++state) {
        later_[state] = LogOfSum(later_[state], later_[state + 1]);
        if (state + 2 < states_ && batch_.MaySkipTo(s_, state + 2))
          later_[state] = LogOfSum(later_[state], later_[state + 2]);
      }
    }
  }

 private:
  const double* Logits(int64_t step) const {
    return batch_.logits + batch_.steps.Row(s_, step) * batch_.classes;
  }
  double Emission(int64_t step, int64_t state) const {
    return Logits(step)[batch_.ClassOf(s_, state)] - normalizers_[step];
  }

  const CtcBatch& batch_;
  int64_t s_;
  int64_t steps_;
  int64_t states_;
  double* normalizers_;  // Of each step's softmax.
  double* later_;        // For each state, the paths from it to the end.
  double* earlier_;      // For the start and each step, and each state, the paths that reach it.
  double total_;
};

void ForEachLattice(const CtcBatch& batch, int64_t work, Scratch& scratch,
                    absl::FunctionRef<void(int64_t, const CtcLattice&)> visit) {
  int64_t room = 0;
  for (int64_t s = 0; s < batch.steps.count; ++s) room = std::max(room, CtcLattice::Room(batch, s));
  const int tasks = TasksFor(16 * work);
  auto* memory = scratch.Take<double>(MultiplySizes(tasks, room));
  ParallelFor(tasks, [&](int64_t task) {
    for (int64_t s = task; s < batch.steps.count; s += tasks)
      visit(s, CtcLattice(batch, s, memory + task * room));
  });
}

}  // namespace

absl::Status Infer(const CtcLossArgs& op) {
  const bool padded = op.logits_length != nullptr;
  LODE_RETURN_IF_ERROR(CheckRank("Logits", op.logits, padded ? 3 : 2));
  LODE_RETURN_IF_ERROR(
      padded ? CheckOneValueEach("LogitsLength", *op.logits_length, op.logits.shape[1])
             : CheckRagged("Logits", op.logits));
  const int64_t count = padded ? op.logits.shape[1] : op.logits.lod.sequences();
  LODE_ASSIGN_OR_RETURN(const int64_t labelled,
                        CountSequences("Label", op.label, "LabelLength", op.label_length));
  LODE_RETURN_IF_ERROR(
      CheckOneValueEach("Label", op.label, RowsWithPadding(op.label, op.label_length), "row"));
  LODE_REQUIRE(Compatible(count, labelled), "Logits has ", count, " sequences, but Label has ",
               labelled);
  const int64_t classes = op.logits.shape.back();
  LODE_REQUIRE(op.attrs.blank >= 0 && (!Known(classes) || op.attrs.blank < classes), "blank is ",
               op.attrs.blank, ", which is outside the ", classes, " classes");
  op.loss.shape = {count, 1};
  return absl::OkStatus();
}

absl::Status RunCpu(const CtcLossArgs& op) {
  LODE_ASSIGN_OR_RETURN(const CtcBatch batch, CtcBatch::Of(op));
  return ComputeAs(DType::kFloat64, op.loss, op.scratch, [&](Operand& loss) {
    ForEachLattice(batch, op.logits.numel(), op.scratch, [&](int64_t s, const CtcLattice& paths) {
      loss.as<double>()[s] = paths.Loss();
    });
    return absl::OkStatus();
  });
}

absl::Status RunCpu(const CtcLossBackwardArgs& op) {
  if (op.d_logits == nullptr) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const CtcBatch batch, CtcBatch::Of(op));
  const double* d_loss = ConvertedTo(DType::kFloat64, op.d_loss, op.scratch).as<double>();
  return ComputeAs(DType::kFloat64, *op.d_logits, op.scratch, [&](Operand& d_logits) {
    std::fill_n(d_logits.as<double>(), d_logits.numel(), 0);
    ForEachLattice(batch, op.logits.numel(), op.scratch, [&](int64_t s, const CtcLattice& paths) {
      const int64_t divisor = op.attrs.norm_by_times ? batch.steps.Length(s) : 1;
      paths.WriteGradient(d_loss[s] / static_cast<double>(divisor), d_logits.as<double>());
    });
    return absl::OkStatus();
  });
}

}  // namespace lode::kernels
