#include "paddle_api/arrays.h"

#include <algorithm>
#include <iterator>
#include <memory>

#include "pd_utils.h"

namespace lode::paddle_api {
namespace {

// A struct of a size and a pointer, to what `convert` makes of each item.
template <class Array, class Items, class Convert>
Array* NewArray(const Items& items, const Convert& convert) {
  const size_t size = std::distance(items.begin(), items.end());
  auto elements = std::make_unique<decltype(convert(*items.begin()))[]>(size);
  std::transform(items.begin(), items.end(), elements.get(), convert);
  return new Array{size, elements.release()};
}

char* NewText(const std::string& text) {
  char* copy = new char[text.size() + 1];
  std::copy_n(text.c_str(), text.size() + 1, copy);
  return copy;
}

template <class Array>
void DeleteArray(Array* array) {
  if (array != nullptr) delete[] array->data;
  delete array;
}

}  // namespace

PD_DataType DataTypeOf(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::kFloat32: return PD_DATA_FLOAT32;
    case DType::kInt32: return PD_DATA_INT32;
    case DType::kInt64: return PD_DATA_INT64;
    case DType::kUInt8: return PD_DATA_UINT8;
    case DType::kInt8: return PD_DATA_INT8;
    default: return PD_DATA_UNK;
  }
  // clang-format on
}

PD_Cstr* ToC(const std::string& text) { return new PD_Cstr{text.size() + 1, NewText(text)}; }

PD_OneDimArrayCstr* ToC(const std::vector<std::string>& texts) {
  return NewArray<PD_OneDimArrayCstr>(texts, NewText);
}

PD_OneDimArrayInt32* ToC(const std::vector<int32_t>& numbers) {
  return NewArray<PD_OneDimArrayInt32>(numbers, [](int32_t number) { return number; });
}

PD_TwoDimArraySize* ToC(const LoD::Levels& levels) {
  return NewArray<PD_TwoDimArraySize>(levels, [](const std::vector<int64_t>& offsets) {
    return NewArray<PD_OneDimArraySize>(offsets, [](int64_t offset) -> size_t { return offset; });
  });
}

PD_IOInfos* ToC(const std::vector<VarDesc>& variables) {
  return NewArray<PD_IOInfos>(variables, [](const VarDesc& var) {
    auto* shape = NewArray<PD_OneDimArrayInt64>(var.shape, [](int64_t size) { return size; });
    return new PD_IOInfo{ToC(var.name), shape, DataTypeOf(var.dtype)};
  });
}

}  // namespace lode::paddle_api

using lode::paddle_api::DeleteArray;

void PD_OneDimArrayInt32Destroy(PD_OneDimArrayInt32* array) { DeleteArray(array); }
void PD_OneDimArrayInt64Destroy(PD_OneDimArrayInt64* array) { DeleteArray(array); }
void PD_OneDimArraySizeDestroy(PD_OneDimArraySize* array) { DeleteArray(array); }
void PD_CstrDestroy(PD_Cstr* text) { DeleteArray(text); }

void PD_OneDimArrayCstrDestroy(PD_OneDimArrayCstr* array) {
  for (size_t i = 0; array != nullptr && i < array->size; ++i) delete[] array->data[i];
  DeleteArray(array);
}

void PD_TwoDimArraySizeDestroy(PD_TwoDimArraySize* array) {
  for (size_t i = 0; array != nullptr && i < array->size; ++i) DeleteArray(array->data[i]);
  DeleteArray(array);
}

void PD_IOInfoDestroy(PD_IOInfo* info) {
  if (info == nullptr) return;
  DeleteArray(info->name);
  DeleteArray(info->shape);
  delete info;
}

void PD_IOInfosDestroy(PD_IOInfos* infos) {
  if (infos == nullptr) return;
  std::for_each_n(infos->io_info, infos->size, PD_IOInfoDestroy);
  delete[] infos->io_info;
  delete infos;
}
