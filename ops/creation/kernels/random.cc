#include "ops/creation/kernels/random.h"

#include <random>

#include "framework/base/parallel.h"
#include "ops/elementwise/kernels/one_number.h"
#include "ops/shape/kernels/entries.h"

namespace lode::kernels {

RandomSource::RandomSource(const RandomAttrs& attrs)
    : key_(SplitMix(attrs.seed != 0 ? attrs.seed : std::random_device()())),
      min_(attrs.min),
      max_(attrs.max),
      mean_(attrs.mean),
      deviation_(attrs.deviation),
      kind_(attrs.kind) {}

absl::Status Infer(const RandomArgs& op) {
  LODE_REQUIRE(op.attrs.dtype == DType::kFloat32 || op.attrs.dtype == DType::kFloat64, "dtype is ",
               op.attrs.dtype, ", but must be float32 or float64; cast the result instead");
  op.out.dtype = op.attrs.dtype;
  LODE_ASSIGN_OR_RETURN(op.out.shape, ShapeOfEntries("shape", op.attrs.shape));
  return absl::OkStatus();
}

absl::Status RunCpu(const RandomArgs& op) {
  const RandomSource source(op.attrs);
  VisitFloat(op.out.dtype, [&]<class T>(T) {
    T* out = op.out.as<T>();
    ParallelRanges(op.out.numel(), /*cost_per_item=*/100, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) out[i] = source.At<T>(i);
    });
  });
  return absl::OkStatus();
}

absl::Status Infer(const NextSeedArgs& op) {
  op.out.shape = op.x.shape;
  return CheckOneNumber("X", &op.x);
}

absl::Status RunCpu(const NextSeedArgs& op) {
  *op.out.as<uint64_t>() = RandomSource::NextSeed(*op.x.as<uint64_t>());
  return absl::OkStatus();
}

}  // namespace lode::kernels
