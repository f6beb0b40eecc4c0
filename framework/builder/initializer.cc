#include "framework/builder/initializer.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "framework/op/convert.h"

namespace lode {

Initializer Initializer::Constant(double value) {
  return {"fill_constant",
          {{"value", static_cast<float>(value)}, {"str_value", absl::StrFormat("%.17g", value)}}};
}

Initializer Initializer::Uniform(float low, float high) {
  return {"uniform_random", {{"min", low}, {"max", high}}};
}

Initializer Initializer::Normal(float mean, float deviation) {
  return {"gaussian_random", {{"mean", mean}, {"std", deviation}}};
}

Initializer Initializer::Xavier(const Shape& shape) {
  return ByFans({0.5, 0.5}, 1, /*normal=*/false).for_shape(shape);
}

Initializer Initializer::ByFans(Fans weights, double gain, bool normal) {
  return {.for_shape = [=](const Shape& shape) {
    // A matrix is [in, out], and a filter [out, in, window...].
    const int rank = shape.rank();
    const int64_t in = rank == 2 ? shape[0] : shape.Product(rank > 2 ? 1 : 0, rank);
    const int64_t out = rank < 2 ? in : rank == 2 ? shape[1] : shape[0] * shape.Product(2, rank);
    const double fans = weights.in * in + weights.out * out + weights.constant;
    const auto spread =
        static_cast<float>(std::sqrt((normal ? 1 : 3) * gain / std::max(fans, 0.5)));
    return normal ? Normal(0, spread) : Uniform(-spread, spread);
  }};
}

Initializer Initializer::Values(const Tensor& values) {
  Operand operand;
  operand.View(values);
  const bool floating = IsFloating(values.dtype());
  Attribute list;
  list.type = floating ? AttrType::kFloats : AttrType::kLongs;
  for (int64_t i = 0; i < values.numel(); ++i) {
    if (floating) {
      list.floats.push_back(ElementAs<double>(operand, i));
    } else {
      list.ints.push_back(ElementAs<int64_t>(operand, i));
    }
  }
  // Paddle 2.6 keeps one list for each of a few dtypes, and Paddle 3 one of scalars for all.
  switch (values.dtype()) {
    case DType::kFloat32:
      return {"assign_value", {{"fp32_values", list}}};
    case DType::kInt32:
      return {"assign_value", {{"int32_values", Attribute(list, AttrType::kInts)}}};
    case DType::kInt64:
      return {"assign_value", {{"int64_values", list}}};
    default:
      return {"assign_value", {{"values", Attribute(list, AttrType::kScalars)}}};
  }
}

}  // namespace lode
