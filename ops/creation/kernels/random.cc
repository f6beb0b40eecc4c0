#include "ops/creation/kernels/random.h"

#include <random>
#include <utility>

#include "framework/base/parallel.h"
#include "ops/elementwise/kernels/one_number.h"
#include "ops/shape/kernels/entries.h"

namespace lode::kernels {
namespace {

uint64_t KeyOfSeed(int64_t seed) { return SplitMix(seed != 0 ? seed : std::random_device()()); }

}  // namespace

RandomIntegers::RandomIntegers(int64_t seed) : key_(KeyOfSeed(seed)) {}

RandomSource::RandomSource(const RandomAttrs& attrs)
    : key_(KeyOfSeed(attrs.seed)),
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

absl::Status Infer(const RandintArgs& op) {
  const RandintAttrs& a = op.attrs;
  LODE_REQUIRE(a.dtype == DType::kInt32 || a.dtype == DType::kInt64, "dtype is ", a.dtype,
               ", but must be int32 or int64");
  LODE_REQUIRE(INT32_MIN <= a.low && a.low < a.high && a.high <= INT32_MAX, "low is ", a.low,
               " and high ", a.high, ", but both must fit int32, and low must be less than high");
  op.out.dtype = a.dtype;
  LODE_ASSIGN_OR_RETURN(op.out.shape, ShapeOfEntries("shape", a.shape));
  return absl::OkStatus();
}

absl::Status RunCpu(const RandintArgs& op) {
  const RandomIntegers source(op.attrs.seed);
  VisitIndex(op.out.dtype, [&]<class T>(T) {
    T* out = op.out.as<T>();
    for (int64_t i = 0, count = op.out.numel(); i < count; ++i)
      out[i] = static_cast<T>(source.At(i, op.attrs.low, op.attrs.high - op.attrs.low));
  });
  return absl::OkStatus();
}

absl::Status Infer(const RandpermArgs& op) {
  const DType dtype = op.attrs.dtype;
  LODE_REQUIRE(SizeOf(dtype) >= 4, "dtype is ", dtype,
               ", but must be int32, int64, float32 or float64");
  op.out.dtype = dtype;
  LODE_ASSIGN_OR_RETURN(op.out.shape, ShapeOfEntries("n", {op.attrs.n}));
  return absl::OkStatus();
}

// Fisher and Yates's shuffle, from the inside out.
absl::Status RunCpu(const RandpermArgs& op) {
  const RandomIntegers source(op.attrs.seed);
  VisitNumber(op.out.dtype, [&]<class T>(T) {
    T* out = op.out.as<T>();
    for (int64_t i = 0; i < op.attrs.n; ++i) {
      out[i] = static_cast<T>(i);
      std::swap(out[i], out[source.At(i, 0, i + 1)]);
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const RreluArgs& op) {
  const RreluAttrs& a = op.attrs;
  LODE_REQUIRE(0 <= a.lower && a.lower <= a.upper && a.upper <= 1, "lower is ", a.lower,
               " and upper ", a.upper, ", but they must be from 0 to 1, in that order");
  op.out.ShapeLike(op.x);
  if (op.noise != nullptr) op.noise->ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const RreluArgs& op) {
  const RreluAttrs& a = op.attrs;
  RandomAttrs uniform;
  uniform.kind = RandomKind::kUniformRandom;
  uniform.seed = a.is_test ? 1 : a.seed;
  uniform.min = a.lower;
  uniform.max = a.upper;
  const RandomSource source(uniform);
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const T mean = (T{a.lower} + a.upper) / 2;
    for (int64_t i = 0, count = op.x.numel(); i < count; ++i) {
      const T x = op.x.as<T>()[i];
      const T slope = x >= 0 ? 1 : a.is_test ? mean : source.At<T>(i);
      op.out.as<T>()[i] = x * slope;
      if (op.noise != nullptr) op.noise->as<T>()[i] = slope;
    }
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
