#include "ops/elementwise/kernels/optional.h"
#include "ops/indexing/cuda/indices.h"
#include "ops/nn/args.h"
#include "ops/reduce/cuda/team.h"

namespace lode::kernels {

absl::Status RunCuda(const AccuracyArgs& op, cuda::Context& gpu) {
  const int64_t rows = op.indices.rows();
  const int64_t k = op.indices.shape[1];
  const Indices guesses = Indices::Of(op.indices);
  const Indices labels = Indices::Of(op.label);
  auto* accuracy = op.accuracy.as<float>();
  auto* correct = ElementsOrNull<int32_t>(op.correct);
  auto* total = ElementsOrNull<int32_t>(op.total);
  return ForEachRow(gpu, 1, rows, 1, [=] __device__(int64_t, const Team& team) {
    int64_t count = 0;
    for (int64_t row = team.member; row < rows; row += team.size) {
      bool found = false;
      for (int64_t i = 0; i < k; ++i) found |= guesses[row * k + i] == labels[row];
      count += found;
    }
    count = team.Reduce(count, [](int64_t a, int64_t b) { return a + b; });
    if (team.member != 0) return;
    *accuracy = rows == 0 ? 0 : static_cast<float>(count) / static_cast<float>(rows);
    if (correct != nullptr) *correct = static_cast<int32_t>(count);
    if (total != nullptr) *total = static_cast<int32_t>(rows);
  });
}

}  // namespace lode::kernels
