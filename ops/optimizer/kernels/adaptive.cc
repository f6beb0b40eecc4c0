// An output may share its input's memory, so each element is read before it is written.
#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "ops/elementwise/kernels/one_number.h"
#include "ops/optimizer/args.h"
#include "ops/optimizer/kernels/row_rules.h"

namespace lode::kernels {
namespace {

struct StateSlot {
  const char* name;
  const Operand& before;
  Operand& after;
};

template <class Args>
absl::Status InferAdaptive(const Args& op, std::initializer_list<StateSlot> moments,
                           std::initializer_list<StateSlot> powers = {}) {
  LODE_RETURN_IF_ERROR(CheckOneNumber("LearningRate", &op.learning_rate));
  LODE_RETURN_IF_ERROR(CheckShape("Grad", op.grad, op.param.shape));
  op.param_out.ShapeLike(op.param);
  for (const auto& [name, before, after] : moments) {
    LODE_RETURN_IF_ERROR(CheckShape(name, before, op.param.shape));
    after.ShapeLike(before);
  }
  for (const auto& [name, before, after] : powers) {
    LODE_RETURN_IF_ERROR(CheckOneNumber(name, &before));
    after.ShapeLike(before);
  }
  return absl::OkStatus();
}

// Moves element i of a running mean towards `value`, and returns it.
template <class T>
T MoveMean(const Operand& before, Operand& after, int64_t i, T kept, T value) {
  return after.as<T>()[i] = kept * before.as<T>()[i] + (1 - kept) * value;
}

}  // namespace

absl::Status Infer(const RmsPropArgs& op) {
  return InferAdaptive(op, {{"Moment", op.moment, op.moment_out},
                            {"MeanSquare", op.mean_square, op.mean_square_out},
                            {"MeanGrad", op.mean_grad, op.mean_grad_out}});
}

absl::Status RunCpu(const RmsPropArgs& op) {
  VisitFloat(op.grad.dtype, [&]<class T>(T) {
    const T rate = RateIn<T>(op.learning_rate);
    const T decay = op.attrs.decay;
    for (int64_t i = 0, count = op.grad.numel(); i < count; ++i) {
      const T g = op.grad.as<T>()[i];
      const T square = MoveMean<T>(op.mean_square, op.mean_square_out, i, decay, g * g);
      const T mean =
          op.attrs.centered ? MoveMean<T>(op.mean_grad, op.mean_grad_out, i, decay, g) : 0;
      if (!op.attrs.centered) op.mean_grad_out.as<T>()[i] = op.mean_grad.as<T>()[i];
      // With a steady gradient, rounding can take the difference below zero.
      const T variance = std::max<T>(square - mean * mean, 0);
      const T step = op.attrs.momentum * op.moment.as<T>()[i] +
                     rate * g / std::sqrt(variance + op.attrs.epsilon);
      op.moment_out.as<T>()[i] = step;
      op.param_out.as<T>()[i] = op.param.as<T>()[i] - step;
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const AdadeltaArgs& op) {
  return InferAdaptive(op,
                       {{"AvgSquaredGrad", op.avg_squared_grad, op.avg_squared_grad_out},
                        {"AvgSquaredUpdate", op.avg_squared_update, op.avg_squared_update_out}});
}

absl::Status RunCpu(const AdadeltaArgs& op) {
  VisitFloat(op.grad.dtype, [&]<class T>(T) {
    const T rate = RateIn<T>(op.learning_rate);
    const T rho = op.attrs.rho;
    const T epsilon = op.attrs.epsilon;
    for (int64_t i = 0, count = op.grad.numel(); i < count; ++i) {
      const T g = op.grad.as<T>()[i];
      const T square = MoveMean<T>(op.avg_squared_grad, op.avg_squared_grad_out, i, rho, g * g);
      const T step =
          g * std::sqrt((op.avg_squared_update.as<T>()[i] + epsilon) / (square + epsilon));
      MoveMean<T>(op.avg_squared_update, op.avg_squared_update_out, i, rho, step * step);
      op.param_out.as<T>()[i] = op.param.as<T>()[i] - rate * step;
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const AdamaxArgs& op) {
  return InferAdaptive(
      op, {{"Moment", op.moment, op.moment_out}, {"InfNorm", op.inf_norm, op.inf_norm_out}},
      {{"Beta1Pow", op.beta1_pow, op.beta1_pow_out}});
}

absl::Status RunCpu(const AdamaxArgs& op) {
  VisitFloat(op.grad.dtype, [&]<class T>(T) {
    const T power = *op.beta1_pow.as<T>();
    const T rate = RateIn<T>(op.learning_rate) / (1 - power);
    for (int64_t i = 0, count = op.grad.numel(); i < count; ++i) {
      const T g = op.grad.as<T>()[i];
      const T mean = MoveMean<T>(op.moment, op.moment_out, i, op.attrs.beta1, g);
      const T most =
          std::max<T>(std::fabs(g), op.attrs.beta2 * op.inf_norm.as<T>()[i] + op.attrs.epsilon);
      op.inf_norm_out.as<T>()[i] = most;
      op.param_out.as<T>()[i] = op.param.as<T>()[i] - rate * mean / most;
    }
    *op.beta1_pow_out.as<T>() = power * op.attrs.beta1;
  });
  return absl::OkStatus();
}

absl::Status Infer(const LambArgs& op) {
  return InferAdaptive(
      op, {{"Moment1", op.moment1, op.moment1_out}, {"Moment2", op.moment2, op.moment2_out}},
      {{"Beta1Pow", op.beta1_pow, op.beta1_pow_out}, {"Beta2Pow", op.beta2_pow, op.beta2_pow_out}});
}

absl::Status RunCpu(const LambArgs& op) {
  VisitFloat(op.grad.dtype, [&]<class T>(T) {
    const LambAttrs& attrs = op.attrs;
    const int64_t count = op.grad.numel();
    const T* param = op.param.as<T>();
    const T power1 = *op.beta1_pow.as<T>();
    const T power2 = *op.beta2_pow.as<T>();
    const auto step_at = [&](int64_t i) {
      const T root = std::sqrt(op.moment2_out.as<T>()[i] / (1 - power2));
      return op.moment1_out.as<T>()[i] / (1 - power1) / (root + attrs.epsilon) +
             attrs.weight_decay * param[i];
    };
    double param_squares = 0;
    double step_squares = 0;
    for (int64_t i = 0; i < count; ++i) {
      const T g = op.grad.as<T>()[i];
      MoveMean<T>(op.moment1, op.moment1_out, i, attrs.beta1, g);
      MoveMean<T>(op.moment2, op.moment2_out, i, attrs.beta2, g * g);
      const double step = step_at(i);
      param_squares += static_cast<double>(param[i]) * param[i];
      step_squares += step * step;
    }
    T rate = RateIn<T>(op.learning_rate);
    if ((attrs.weight_decay > 0 || attrs.always_adapt) && param_squares > 0 && step_squares > 0)
      rate *= static_cast<T>(std::sqrt(param_squares / step_squares));
    for (int64_t i = 0; i < count; ++i) op.param_out.as<T>()[i] = param[i] - rate * step_at(i);
    *op.beta1_pow_out.as<T>() = power1 * attrs.beta1;
    *op.beta2_pow_out.as<T>() = power2 * attrs.beta2;
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
