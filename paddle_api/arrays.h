// Makes the arrays that the C API gives to its caller.
#pragma once

#include <cstdint>
#include <new>
#include <string>
#include <vector>

#include "framework/program/program.h"
#include "framework/tensor/lod.h"
#include "paddle_api/errors.h"
#include "pd_types.h"

namespace lode::paddle_api {

PD_DataType DataTypeOf(DType dtype);

PD_Cstr* ToC(const std::string& text);
PD_OneDimArrayCstr* ToC(const std::vector<std::string>& texts);
PD_OneDimArrayInt32* ToC(const std::vector<int32_t>& numbers);
PD_TwoDimArraySize* ToC(const LoD::Levels& levels);
PD_IOInfos* ToC(const std::vector<VarDesc>& variables);

// `value` comes from Guard, so after a failure the caller gets an empty array. Some of Paddle's
// bindings never look for NULL.
template <class Value>
auto Give(const char* function, const Value& value) noexcept -> decltype(ToC(value)) {
  try {
    return ToC(value);
  } catch (const std::bad_alloc&) {
    SetLastError(function, "out of host memory");
    return nullptr;
  }
}

}  // namespace lode::paddle_api
