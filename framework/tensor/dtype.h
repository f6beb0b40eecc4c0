// Public API: the element types of tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>

#include "framework/tensor/half.h"

namespace lode {

// Numbered as in program files.
enum class DType : int32_t {
  kBool = 0,
  kInt16 = 1,
  kInt32 = 2,
  kInt64 = 3,
  kFloat16 = 4,
  kFloat32 = 5,
  kFloat64 = 6,
  kUInt8 = 20,
  kInt8 = 21,
  kBFloat16 = 22,
  kUInt16 = 36,
};

inline constexpr DType kAllDTypes[] = {DType::kBool,    DType::kInt8,    DType::kUInt8,
                                       DType::kInt16,   DType::kUInt16,  DType::kInt32,
                                       DType::kInt64,   DType::kFloat16, DType::kBFloat16,
                                       DType::kFloat32, DType::kFloat64};

// Calls visit(T{}) with the C++ type that holds `dtype`.
template <class Visitor>
constexpr decltype(auto) VisitDType(DType dtype, Visitor&& visit) {
  // clang-format off
  switch (dtype) {
    case DType::kBool: return visit(bool{});
    case DType::kInt8: return visit(int8_t{});
    case DType::kUInt8: return visit(uint8_t{});
    case DType::kInt16: return visit(int16_t{});
    case DType::kUInt16: return visit(uint16_t{});
    case DType::kInt32: return visit(int32_t{});
    case DType::kInt64: return visit(int64_t{});
    case DType::kFloat16: return visit(Float16{});
    case DType::kBFloat16: return visit(BFloat16{});
    case DType::kFloat64: return visit(double{});
    case DType::kFloat32: break;
  }
  // clang-format on
  return visit(float{});
}

namespace internal {
constexpr DType DTypeOf(const bool*) { return DType::kBool; }
constexpr DType DTypeOf(const int8_t*) { return DType::kInt8; }
constexpr DType DTypeOf(const uint8_t*) { return DType::kUInt8; }
constexpr DType DTypeOf(const int16_t*) { return DType::kInt16; }
constexpr DType DTypeOf(const uint16_t*) { return DType::kUInt16; }
constexpr DType DTypeOf(const int32_t*) { return DType::kInt32; }
constexpr DType DTypeOf(const int64_t*) { return DType::kInt64; }
constexpr DType DTypeOf(const Float16*) { return DType::kFloat16; }
constexpr DType DTypeOf(const BFloat16*) { return DType::kBFloat16; }
constexpr DType DTypeOf(const float*) { return DType::kFloat32; }
constexpr DType DTypeOf(const double*) { return DType::kFloat64; }
}  // namespace internal

template <class T>
inline constexpr DType kDTypeOf = internal::DTypeOf(static_cast<const T*>(nullptr));

constexpr size_t SizeOf(DType dtype) {
  return VisitDType(dtype, [](auto zero) { return sizeof zero; });
}

constexpr bool IsFloating(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat64 || dtype == DType::kFloat16 ||
         dtype == DType::kBFloat16;
}

// NumPy's names, and "bfloat16".
std::string_view DTypeName(DType dtype);
std::optional<DType> DTypeFromName(std::string_view name);
std::optional<DType> DTypeFromNumber(int64_t number);

std::ostream& operator<<(std::ostream& out, DType dtype);

}  // namespace lode
