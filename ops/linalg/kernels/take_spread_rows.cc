#include <algorithm>

#include "ops/linalg/args.h"

namespace lode::kernels {

absl::Status Infer(const TakeRowsArgs& op) {
  op.out.shape = op.x.shape.With(0, 1).With(1, op.positions.rows());
  return absl::OkStatus();
}

absl::Status RunCpu(const TakeRowsArgs& op) {
  const int64_t size = op.x.shape.Product(2, op.x.rank());
  const int64_t rows = op.x.shape.Product(0, 2);
  const auto* positions = op.positions.as<int64_t>();
  for (int64_t i = 0; i < op.positions.rows(); ++i)
    std::copy_n(op.x.as<float>() + positions[i] % rows * size, size, op.out.as<float>() + i * size);
  return absl::OkStatus();
}

absl::Status Infer(const SpreadRowsArgs& op) {
  const LoD& texts = op.positions.lod;
  op.out.shape =
      op.x.shape.With(0, texts.empty() || !texts.known() ? kUnknown : std::ssize(texts[0]) - 1)
          .With(1, op.like.shape[1]);
  return absl::OkStatus();
}

absl::Status RunCpu(const SpreadRowsArgs& op) {
  const int64_t size = op.x.shape.Product(2, op.x.rank());
  const auto* positions = op.positions.as<int64_t>();
  std::fill_n(op.out.as<float>(), op.out.numel(), 0);
  for (int64_t i = 0; i < op.positions.rows(); ++i)
    std::copy_n(op.x.as<float>() + i * size, size, op.out.as<float>() + positions[i] * size);
  return absl::OkStatus();
}

}  // namespace lode::kernels
