#include <cmath>

#include "ops/sequence/args.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {

absl::Status Infer(const AddPositionEncodingArgs& op) {
  LODE_REQUIRE(op.x.rank() == 3 || (op.x.rank() == 2 && !op.x.lod.empty()), "X has shape ",
               op.x.shape, ", but must be [batch, steps, size], or [rows, size] with a LoD");
  const int64_t size = op.x.shape.back();
  LODE_REQUIRE(!Known(size) || size % 2 == 0, "X has shape ", op.x.shape,
               ", but its last size must be even");
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const AddPositionEncodingArgs& op) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const Sequences batch =
      op.x.rank() == 3 ? Sequences::Padded(op.x.shape[0], op.x.shape[1]) : Sequences::Ragged(op.x);
  const int64_t half = op.x.shape.back() / 2;
  auto* periods = op.scratch.Take<double>(half);
  for (int64_t i = 0; i < half; ++i)
    periods[i] =
        std::pow(1e4, half > 1 ? static_cast<double>(i) / static_cast<double>(half - 1) : 1);
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    for (int64_t s = 0; s < batch.count; ++s) {
      for (int64_t step = 0; step < batch.Length(s); ++step) {
        for (int64_t i = 0; i < 2 * half; ++i) {
          const double angle = static_cast<double>(step) / periods[i % half];
          const int64_t at = batch.Row(s, step) * 2 * half + i;
          op.out.as<T>()[at] =
              static_cast<T>(op.attrs.alpha * op.x.as<T>()[at] +
                             op.attrs.beta * (i < half ? std::sin(angle) : std::cos(angle)));
        }
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
