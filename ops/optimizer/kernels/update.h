// What the update ops have in common, on the CPU and on a GPU.
#pragma once

#include <array>
#include <cmath>

#include "ops/optimizer/args.h"
#include "ops/simd/arrays/update.h"

namespace lode::kernels {

// Rows may end in these, so that its size need not depend on how many ids are distinct.
inline constexpr int64_t kNoRow = -1;

// Any update op's arguments.
struct UpdateCall {
  struct Updated {
    const char* slot = nullptr;
    const Operand* before = nullptr;
    Operand* after = nullptr;
  };
  enum Position { kParam, kFirst, kSecond, kBeta1Power, kBeta2Power };

  const Operand& grad;
  const Operand& rate;
  const Operand* rows;
  std::array<Updated, 5> updated;  // By Position. Those that the op lacks are null.
  simd::UpdateRule<float> rule;    // What the attributes say of it.
  float decay = 0;                 // AdamW's.
};

inline UpdateCall CallOf(const SgdArgs& op) {
  return {op.grad, op.learning_rate, op.rows, {{{"Param", &op.param, &op.param_out}}}, {}};
}

inline UpdateCall CallOf(const MomentumArgs& op) {
  using enum simd::UpdateKind;
  return {op.grad,
          op.learning_rate,
          nullptr,
          {{{"Param", &op.param, &op.param_out}, {"Velocity", &op.velocity, &op.velocity_out}}},
          {.kind = op.attrs.use_nesterov ? kNesterov : kMomentum, .beta1 = op.attrs.mu}};
}

inline UpdateCall CallOf(const AdagradArgs& op) {
  return {op.grad,
          op.learning_rate,
          op.rows,
          {{{"Param", &op.param, &op.param_out}, {"Moment", &op.moment, &op.moment_out}}},
          {.kind = simd::UpdateKind::kAdagrad, .epsilon = op.attrs.epsilon}};
}

inline UpdateCall CallOf(const AnyAdamArgs& op) {
  return {op.grad,
          op.learning_rate,
          op.rows,
          {{{"Param", &op.param, &op.param_out},
            {"Moment1", &op.moment1, &op.moment1_out},
            {"Moment2", &op.moment2, &op.moment2_out},
            {"Beta1Pow", &op.beta1_pow, &op.beta1_pow_out},
            {"Beta2Pow", &op.beta2_pow, &op.beta2_pow_out}}},
          {simd::UpdateKind::kAdam, op.attrs.beta1, op.attrs.beta2, op.attrs.epsilon},
          op.attrs.with_decay ? op.attrs.coeff : 0};
}

// A call as pointers and numbers. It works on the outputs, which must hold the inputs' values.
template <class T>
class Updater {
 public:
  explicit Updater(const UpdateCall& call)
      : arrays{call.grad.as<T>(),
               call.rows != nullptr ? call.rows->as<int64_t>() : nullptr,
               call.rows != nullptr ? call.grad.row_size() : 1,
               Output(call, UpdateCall::kParam),
               Output(call, UpdateCall::kFirst),
               Output(call, UpdateCall::kSecond)},
        rule_{call.rule.kind, call.rule.beta1, call.rule.beta2, call.rule.epsilon},
        decay_(call.decay),
        rate_(call.rate.data),
        narrow_rate_(call.rate.dtype == DType::kFloat32),
        beta1_power_(Output(call, UpdateCall::kBeta1Power)),
        beta2_power_(Output(call, UpdateCall::kBeta2Power)) {}

  // Gives this step's numbers, and moves Adam's powers on to the next step.
  LODE_HOST_DEVICE simd::UpdateRule<T> BeginStep() const {
    simd::UpdateRule<T> rule = rule_;
    rule.rate =
        narrow_rate_ ? *static_cast<const float*>(rate_) : *static_cast<const double*>(rate_);
    rule.kept = 1 - rule.rate * decay_;
    if (rule.kind == simd::UpdateKind::kAdam) {
      // Correcting these two for the moments' bias is the same as correcting every moment.
      const T root = std::sqrt(1 - *beta2_power_);
      rule.rate *= root / (1 - *beta1_power_);
      rule.epsilon *= root;
      *beta1_power_ *= rule.beta1;
      *beta2_power_ *= rule.beta2;
    }
    return rule;
  }

  // Updates element `at` of the parameter.
  LODE_HOST_DEVICE void Apply(const simd::UpdateRule<T>& rule, T gradient, int64_t at) const {
    T direction = gradient;
    if (rule.kind == simd::UpdateKind::kAdam) {
      const T first = rule.beta1 * arrays.first[at] + (1 - rule.beta1) * gradient;
      const T second = rule.beta2 * arrays.second[at] + (1 - rule.beta2) * gradient * gradient;
      arrays.first[at] = first;
      arrays.second[at] = second;
      direction = first / (std::sqrt(second) + rule.epsilon);
    } else if (rule.kind == simd::UpdateKind::kAdagrad) {
      const T squares = arrays.first[at] += gradient * gradient;
      direction = gradient / (std::sqrt(squares) + rule.epsilon);
    } else if (rule.kind != simd::UpdateKind::kSgd) {
      const T velocity = arrays.first[at] = rule.beta1 * arrays.first[at] + gradient;
      const bool looks_ahead = rule.kind == simd::UpdateKind::kNesterov;
      direction = looks_ahead ? gradient + rule.beta1 * velocity : velocity;
    }
    arrays.parameter[at] = rule.kept * arrays.parameter[at] - rule.rate * direction;
  }

  simd::UpdateArrays<T> arrays;

 private:
  static T* Output(const UpdateCall& call, UpdateCall::Position position) {
    Operand* output = call.updated[position].after;
    return output != nullptr ? output->as<T>() : nullptr;
  }

  simd::UpdateRule<T> rule_;
  T decay_;
  const void* rate_;
  bool narrow_rate_;
  T* beta1_power_;
  T* beta2_power_;
};

// The form is that of cuda::DescribeFault.
inline absl::Status RowOutsideParameter(int64_t row, int64_t position, int64_t rows) {
  return Invalid("element ", position, " of Rows is ", row, ", but Param has ", rows, " rows");
}

}  // namespace lode::kernels
