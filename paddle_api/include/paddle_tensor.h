// The handle of a predictor's input or output. pd_tensor.h says how its memory behaves.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "paddle_infer_declare.h"

namespace paddle_infer {
namespace detail {

inline const char* DTypeName(const float*) { return "float32"; }
inline const char* DTypeName(const double*) { return "float64"; }
inline const char* DTypeName(const int64_t*) { return "int64"; }
inline const char* DTypeName(const int32_t*) { return "int32"; }
inline const char* DTypeName(const uint8_t*) { return "uint8"; }
inline const char* DTypeName(const int8_t*) { return "int8"; }
inline const char* DTypeName(const bool*) { return "bool"; }

}  // namespace detail

class Tensor {
 public:
  explicit Tensor(detail::Owned<PD_Tensor> handle)
      : handle_(std::move(handle)), name_(detail::Get(PD_TensorGetName, handle_.get())) {}

  const std::string& name() const { return name_; }
  PlaceType place() const { return PlaceType::kCPU; }

  DataType type() const {
    const std::string name = detail::Get(PD_TensorGetDataTypeName, handle_.get());
    const char* const names[] = {"float32", "int64", "int32",   "uint8",   "int8",
                                 "float16", "bool",  "float64", "bfloat16"};
    for (int type = FLOAT32; type <= BFLOAT16; ++type) {
      if (name == names[type]) return static_cast<DataType>(type);
    }
    throw Error("'" + name_ + "' is of " + name + ", which Paddle's DataType lacks");
  }

  void Reshape(const std::vector<int>& shape) {
    detail::Call(PD_TensorReshape, handle_.get(), shape.size(), shape.data());
  }

  std::vector<int> shape() const {
    const auto sizes = detail::Take(PD_OneDimArrayInt32Destroy, PD_TensorGetShape, handle_.get());
    return std::vector<int>(sizes->data, sizes->data + sizes->size);
  }

  void SetLoD(const std::vector<std::vector<size_t>>& offsets) {
    std::vector<PD_OneDimArraySize> levels(offsets.size());
    std::vector<PD_OneDimArraySize*> pointers(offsets.size());
    for (size_t i = 0; i < offsets.size(); ++i) {
      levels[i] = {offsets[i].size(), const_cast<size_t*>(offsets[i].data())};
      pointers[i] = &levels[i];
    }
    PD_TwoDimArraySize array = {pointers.size(), pointers.data()};
    detail::Call(PD_TensorSetLod, handle_.get(), &array);
  }

  std::vector<std::vector<size_t>> lod() const {
    const auto levels = detail::Take(PD_TwoDimArraySizeDestroy, PD_TensorGetLod, handle_.get());
    std::vector<std::vector<size_t>> offsets(levels->size);
    for (size_t i = 0; i < offsets.size(); ++i) {
      offsets[i].assign(levels->data[i]->data, levels->data[i]->data + levels->data[i]->size);
    }
    return offsets;
  }

  template <class T>
  void CopyFromCpu(const T* values) {
    detail::Call(PD_TensorCopyFromCpu, handle_.get(), detail::DTypeName(values), values);
  }

  template <class T>
  void CopyToCpu(T* values) const {
    detail::Call(PD_TensorCopyToCpu, handle_.get(), detail::DTypeName(values), values);
  }

  // Each run reads `values` afresh. They must be in host memory.
  template <class T>
  void ShareExternalData(const T* values, const std::vector<int>& shape, PlaceType place,
                         DataLayout layout = DataLayout::kNCHW) {
    if (layout == DataLayout::kNHWC)
      throw Error("'" + name_ + "': give it in the model's layout, as kNCHW");
    Reshape(shape);
    detail::Call(PD_TensorShareExternalData, handle_.get(), detail::DTypeName(values), values,
                 static_cast<PD_PlaceType>(place));
  }

  template <class T>
  T* mutable_data(PlaceType place) {
    return static_cast<T*>(detail::Get(PD_TensorMutableData, handle_.get(),
                                       detail::DTypeName(static_cast<T*>(nullptr)),
                                       static_cast<PD_PlaceType>(place)));
  }

  template <class T>
  T* data(PlaceType* place, int* size) const {
    if (place != nullptr) *place = PlaceType::kCPU;
    return static_cast<T*>(detail::Get(PD_TensorData, handle_.get(),
                                       detail::DTypeName(static_cast<T*>(nullptr)), nullptr, size));
  }

 private:
  detail::Owned<PD_Tensor> handle_;
  std::string name_;
};

}  // namespace paddle_infer
