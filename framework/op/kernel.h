// What inference functions and kernels have in common. Each generated args header includes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "framework/base/host_device.h"
#include "framework/base/status.h"
#include "framework/op/operand.h"
#include "framework/program/attribute.h"

namespace lode {

struct BatchCall;
class Control;
struct CostCall;
struct Node;
class Translation;
namespace pir {
struct Op;
class Translator;
}  // namespace pir
namespace cuda {
class Context;
}

// An enumerator as a type, so that overloads can be chosen by it. Each generated enum has a
// Visit(value, visitor) that calls visitor(Is<value>{}).
template <auto kValue>
using Is = std::integral_constant<decltype(kValue), kValue>;

// These call visit(T{}) with the C++ type of a dtype in the schema's set of the same name, and
// refuse any other.
template <class Visitor>
decltype(auto) VisitFloat(DType dtype, Visitor&& visit) {
  if (dtype == DType::kFloat32) return visit(float{});
  if (dtype != DType::kFloat64) RefuseDType(dtype);
  return visit(double{});
}

template <class Visitor>
decltype(auto) VisitIndex(DType dtype, Visitor&& visit) {
  if (dtype == DType::kInt32) return visit(int32_t{});
  if (dtype != DType::kInt64) RefuseDType(dtype);
  return visit(int64_t{});
}

template <class Visitor>
decltype(auto) VisitNumber(DType dtype, Visitor&& visit) {
  return IsFloating(dtype) ? VisitFloat(dtype, visit) : VisitIndex(dtype, visit);
}

// Calls visit(T{}) with the unsigned integer of the dtype's size, for kernels that only move data.
template <class Visitor>
decltype(auto) VisitBySize(DType dtype, Visitor&& visit) {
  const size_t size = SizeOf(dtype);
  if (size == 4) return visit(uint32_t{});
  if (size == 8) return visit(uint64_t{});
  return size == 2 ? visit(uint16_t{}) : visit(uint8_t{});
}

// Arithmetic on sizes that gives kUnknown if either is, and on overflow a size too large for any
// tensor.
inline int64_t AddSizes(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (!Known(a) || !Known(b)) return kUnknown;
  return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

inline int64_t MultiplySizes(int64_t a, int64_t b) {
  int64_t product = 0;
  if (!Known(a) || !Known(b)) return kUnknown;
  return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

// An axis counted from the front. A 0-d tensor takes 0 and -1, which both give 0.
inline int WrapAxis(int64_t axis, int rank) {
  return rank == 0 ? 0 : static_cast<int>(axis < 0 ? axis + rank : axis);
}

// WrapAxis for Infer, which checks the range first.
inline absl::StatusOr<int> CheckAxis(int64_t axis, int rank) {
  const int axes = rank > 0 ? rank : 1;
  LODE_REQUIRE(axis >= -axes && axis < axes, "axis ", axis, " is outside a tensor of rank ", rank,
               "; use ", -axes, " to ", axes - 1);
  return WrapAxis(axis, rank);
}

// A tensor seen as [outer, size, inner] around one axis.
struct AxisSplit {
  AxisSplit(const Shape& shape, int axis)
      : outer(shape.Product(0, axis)),
        size(shape.rank() > 0 ? shape[axis] : 1),
        inner(shape.Product(axis + 1, shape.rank())) {}

  int64_t outer;
  int64_t size;
  int64_t inner;
};

// For Infer: fails unless the input in `slot` has the given rank, or a shape Compatible with the
// given one.
inline absl::Status CheckRank(const char* slot, const Operand& input, int rank) {
  LODE_REQUIRE(input.rank() == rank, "input ", slot, " has shape ", input.shape,
               ", but must have rank ", rank);
  return absl::OkStatus();
}

inline absl::Status CheckShape(const char* slot, const Operand& input, const Shape& shape) {
  LODE_REQUIRE(Compatible(input.shape, shape), "input ", slot, " has shape ", input.shape,
               ", but must have shape ", shape);
  return absl::OkStatus();
}

}  // namespace lode
