// Expected results for the ops that move elements, worked out one element at a time.
#pragma once

#include <functional>
#include <random>

#include "tests/support/tensors.h"

namespace lode::test {

// One of each element size.
inline constexpr DType kMovedDTypes[] = {DType::kFloat32, DType::kInt64, DType::kInt16,
                                         DType::kUInt8};

// Values that every dtype holds, and that repeat only after a prime number of elements.
inline Tensor Numbered(const Shape& shape, DType dtype = DType::kFloat32) {
  Tensor tensor = Iota(shape);
  for (float& value : tensor.mutable_values<float>()) value = static_cast<int>(value) % 251;
  return Converted(tensor, dtype);
}

// The tensor whose element at each position is the one of `x` at source(position).
inline Tensor ByPosition(const Tensor& x, const Shape& shape,
                         const std::function<Shape(Shape)>& source) {
  const Tensor values = Converted(x, DType::kFloat32);
  std::vector<float> moved;
  for (int64_t i = 0; i < shape.numel(); ++i) {
    Shape position = shape;
    for (int64_t axis = shape.rank() - 1, rest = i; axis >= 0; rest /= shape[axis--]) {
      position[axis] = rest % shape[axis];
    }
    const Shape from = source(position);
    int64_t offset = 0;
    for (int axis = 0; axis < from.rank(); ++axis) offset = offset * x.shape()[axis] + from[axis];
    moved.push_back(values.values<float>()[offset]);
  }
  return Converted(Dense(shape, moved), x.dtype());
}

inline Shape SmallRandomShape(std::mt19937& random) {
  Shape shape;
  for (int axes = 1 + random() % 4; axes > 0; --axes) shape.Append(1 + random() % 5);
  return shape;
}

}  // namespace lode::test
