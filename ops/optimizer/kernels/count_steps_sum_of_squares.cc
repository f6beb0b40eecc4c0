#include "ops/optimizer/args.h"
#include "ops/simd/arrays/update.h"

namespace lode::kernels {

absl::Status Infer(const SumOfSquaresArgs& op) {
  op.out.shape = {1};
  return absl::OkStatus();
}

absl::Status RunCpu(const SumOfSquaresArgs& op) {
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    double sum = 0;
    for (const double value : absl::MakeSpan(op.x.as<T>(), op.x.numel())) sum += value * value;
    *op.out.as<T>() = sum;
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const SumOfSquaresArgs& op) {
  *op.out.as<float>() = simd::SumOfSquares(op.x.as<float>(), op.x.numel());
  return absl::OkStatus();
}

absl::Status Infer(const CountStepsArgs& op) {
  op.out.dtype = DType::kFloat64;
  op.out.shape = op.steps_out.shape = {1};
  return CheckShape("Steps", op.steps, {1});
}

absl::Status RunCpu(const CountStepsArgs& op) {
  const int64_t steps = *op.steps.as<int64_t>();
  *op.out.as<double>() = steps;
  *op.steps_out.as<int64_t>() = steps + (steps < INT64_MAX ? 1 : 0);
  return absl::OkStatus();
}

}  // namespace lode::kernels
