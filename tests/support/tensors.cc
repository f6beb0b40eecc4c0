#include "tests/support/tensors.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "framework/op/convert.h"

namespace lode::test {
namespace {

Tensor AsSequences(Tensor tensor, const Lengths& lengths) {
  return WithLoD(std::move(tensor), Must(LoD::FromLengths({lengths})).ToOffsets());
}

int64_t Total(const Lengths& lengths) { return std::reduce(lengths.begin(), lengths.end()); }

}  // namespace

Tensor WithLoD(Tensor tensor, const LoD::Levels& offsets) {
  EXPECT_OK(tensor.SetLoD(Must(LoD::FromOffsets(offsets))));
  return tensor;
}

Tensor Iota(const Shape& shape) {
  std::vector<float> values(shape.numel());
  std::iota(values.begin(), values.end(), 0.0f);
  return Dense(shape, values);
}

Tensor Random(const Shape& shape, int seed, float low, float high) {
  std::mt19937 random(seed);
  std::vector<float> values(shape.numel());
  for (float& value : values) value = std::uniform_real_distribution(low, high)(random);
  return Dense(shape, values);
}

Tensor RandomIds(const Shape& shape, int64_t limit, int seed) {
  std::mt19937 random(seed);
  std::vector<int64_t> ids(shape.numel());
  for (int64_t& id : ids) id = std::uniform_int_distribution<int64_t>(0, limit - 1)(random);
  return Dense<int64_t>(shape, ids);
}

Tensor RandomSequences(const Lengths& lengths, const Shape& row_shape, int seed) {
  return AsSequences(Random(Shape{Total(lengths)}.Append(row_shape.dims()), seed), lengths);
}

Tensor RandomIdSequences(const Lengths& lengths, int64_t limit, int seed) {
  return AsSequences(RandomIds({Total(lengths), 1}, limit, seed), lengths);
}

Tensor Converted(const Tensor& tensor, DType dtype) {
  Operand from;
  from.View(tensor);
  Tensor converted = Must(Empty(tensor.shape(), dtype));
  VisitDType(dtype, [&]<class T>(T) {
    const absl::Span<T> to = converted.mutable_values<T>();
    if (dtype == tensor.dtype()) {
      std::ranges::copy(tensor.values<T>(), to.begin());
    } else {
      for (int64_t i = 0; i < std::ssize(to); ++i) to[i] = ElementAs<T>(from, i);
    }
  });
  EXPECT_OK(converted.SetLoD(tensor.lod()));
  return converted;
}

testing::AssertionResult Near(const Tensor& got, const Tensor& expected, Tolerance tolerance) {
  if (got.dtype() != expected.dtype() || got.shape() != expected.shape() ||
      got.lod() != expected.lod()) {
    return testing::AssertionFailure() << "got " << got << ", expected " << expected;
  }
  Operand a;
  Operand b;
  a.View(got);
  b.View(expected);
  for (int64_t i = 0; i < got.numel(); ++i) {
    const auto x = ElementAs<double>(a, i);
    const auto y = ElementAs<double>(b, i);
    const double allowed = tolerance.absolute + tolerance.relative * std::abs(y);
    const bool near = !IsFloating(got.dtype())
                          ? ElementAs<int64_t>(a, i) == ElementAs<int64_t>(b, i)
                          : x == y || (std::isnan(x) && std::isnan(y)) ||
                                (std::isfinite(y) && std::abs(x - y) <= allowed);
    if (!near) {
      return testing::AssertionFailure()
             << "element " << i << " of " << got << " is " << x << ", expected " << y;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace lode::test
