// Literal and seeded tensors, and comparing them.
#pragma once

#include <gtest/gtest.h>

#include <limits>
#include <type_traits>
#include <vector>

#include "framework/tensor/tensor.h"
#include "tests/support/status.h"

namespace lode::test {

inline constexpr float kInf = std::numeric_limits<float>::infinity();
inline constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

using Lengths = std::vector<int64_t>;

template <class T = float>
Tensor Dense(const Shape& shape, const std::vector<std::type_identity_t<T>>& values) {
  // std::vector<bool> has no bytes to point at.
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
  const std::vector<Stored> stored(values.begin(), values.end());
  return Must(Tensor::FromBytes(kDTypeOf<T>, shape, stored.data(), stored.size() * sizeof(T)));
}

// Of rank 1.
template <class T = float>
Tensor Vector(const std::vector<std::type_identity_t<T>>& values) {
  return Dense<T>({std::ssize(values)}, values);
}

Tensor WithLoD(Tensor tensor, const LoD::Levels& offsets);

template <class T = float>
Tensor Ragged(const LoD::Levels& offsets, const Shape& shape,
              const std::vector<std::type_identity_t<T>>& values) {
  return WithLoD(Dense<T>(shape, values), offsets);
}

// float32 values 0, 1, 2 and so on.
Tensor Iota(const Shape& shape);
// float32, uniform in [low, high).
Tensor Random(const Shape& shape, int seed = 0, float low = -1, float high = 1);
// int64, uniform in [0, limit).
Tensor RandomIds(const Shape& shape, int64_t limit, int seed = 0);
// Sequences of these lengths: of float32 rows, and of one int64 id a row.
Tensor RandomSequences(const Lengths& lengths, const Shape& row_shape, int seed = 0);
Tensor RandomIdSequences(const Lengths& lengths, int64_t limit, int seed = 0);

Tensor Converted(const Tensor& tensor, DType dtype);

struct Tolerance {
  double absolute = 1e-5;
  double relative = 1e-5;
};

// Dtype, shape, LoD and integers must be equal. NaN equals NaN.
testing::AssertionResult Near(const Tensor& got, const Tensor& expected, Tolerance tolerance = {});

}  // namespace lode::test
