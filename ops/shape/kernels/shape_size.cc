#include <algorithm>

#include "absl/strings/numbers.h"
#include "ops/shape/args.h"

namespace lode::kernels {

absl::Status Infer(const ShapeOfArgs& op) {
  op.out.dtype = DType::kInt32;
  op.out.shape = {op.input.rank()};
  const auto fits = [](int64_t size) { return size <= INT32_MAX; };
  LODE_REQUIRE(std::all_of(op.input.shape.begin(), op.input.shape.end(), fits), "shape ",
               op.input.shape, " does not fit in int32");
  return absl::OkStatus();
}

absl::Status RunCpu(const ShapeOfArgs& op) {
  std::copy(op.input.shape.begin(), op.input.shape.end(), op.out.as<int32_t>());
  return absl::OkStatus();
}

absl::Status Infer(const NumelArgs& op) {
  op.out.dtype = DType::kInt64;
  op.out.shape = {};
  return absl::OkStatus();
}

absl::Status RunCpu(const NumelArgs& op) {
  *op.out.as<int64_t>() = op.input.numel();
  return absl::OkStatus();
}

}  // namespace lode::kernels
