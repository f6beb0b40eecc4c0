#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "framework/base/status.h"
#include "paddle_api/arrays.h"
#include "paddle_api/errors.h"
#include "paddle_api/port.h"
#include "pd_lode.h"
#include "pd_tensor.h"

namespace lode::paddle_api {
namespace {

absl::Status Naming(const Port& port, const absl::Status& status) {
  return InContext(status, "'", port.declared().name, "'");
}

template <class T>
absl::StatusOr<T> Naming(const Port& port, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return Naming(port, result.status());
}

// As GuardWith, with a body that takes the handle's port. An error names that.
template <class Body>
auto WithPort(const char* function, PD_Tensor* tensor, const Body& body) noexcept {
  return GuardWith(function, tensor,
                   [&](PD_Tensor& self) { return Naming(*self.port, body(*self.port)); });
}

absl::StatusOr<DType> ParseDType(const char* name, PD_PlaceType place = PD_PLACE_CPU) {
  LODE_REQUIRE(place == PD_PLACE_CPU, "a handle's values are in host memory, even for a model ",
               "that runs on a GPU; give the CPU as their place");
  const std::optional<DType> dtype = DTypeFromName(OrEmpty(name));
  LODE_REQUIRE(dtype, "Lode has no dtype '", OrEmpty(name), "'; give a name such as float32");
  return *dtype;
}

absl::StatusOr<Shape> ParseShape(size_t rank, const int32_t* sizes) {
  LODE_REQUIRE(rank <= Shape::kMaxRank, "its rank is ", rank, ", but may be at most ",
               int{Shape::kMaxRank});
  LODE_REQUIRE(rank == 0 || sizes != nullptr, "its sizes are at NULL");
  const Shape shape(std::vector<int64_t>(sizes, sizes + rank));
  LODE_REQUIRE(std::all_of(shape.begin(), shape.end(), Known), "its shape is ", shape,
               ", but no size may be negative");
  return shape;
}

absl::StatusOr<LoD> ParseLoD(const PD_TwoDimArraySize* lod) {
  LODE_REQUIRE(lod != nullptr && (lod->size == 0 || lod->data != nullptr), "its LoD is NULL");
  LoD::Levels levels;
  for (const PD_OneDimArraySize* level : absl::MakeConstSpan(lod->data, lod->size)) {
    LODE_REQUIRE(level != nullptr && (level->size == 0 || level->data != nullptr), "level ",
                 levels.size(), " of its LoD is NULL");
    levels.emplace_back(level->data, level->data + level->size);
  }
  return levels.empty() ? LoD() : LoD::FromOffsets(std::move(levels));
}

absl::StatusOr<int32_t> Narrowed(int64_t size) {
  LODE_REQUIRE(size <= std::numeric_limits<int32_t>::max(), "the size ", size,
               " is too large for Paddle's API; use a smaller batch");
  return static_cast<int32_t>(size);
}

void CopyFromCpu(const char* function, PD_Tensor* tensor, const char* dtype, const void* data) {
  WithPort(function, tensor, [&](Port& port) { return port.CopyFrom(ParseDType(dtype), data); });
}

void CopyToCpu(const char* function, PD_Tensor* tensor, const char* name, void* data) {
  WithPort(function, tensor, [&](Port& port) -> absl::Status {
    LODE_ASSIGN_OR_RETURN(const DType dtype, ParseDType(name));
    return port.CopyTo(dtype, data);
  });
}

void* MutableData(const char* function, PD_Tensor* tensor, const char* dtype, PD_PlaceType place) {
  return WithPort(function, tensor,
                  [&](Port& port) { return port.Lend(ParseDType(dtype, place)); });
}

void* DataOf(const char* function, PD_Tensor* tensor, const char* name, PD_PlaceType* place,
             int32_t* size) {
  if (place != nullptr) *place = PD_PLACE_CPU;
  if (size != nullptr) *size = 0;
  return WithPort(function, tensor, [&](Port& port) -> absl::StatusOr<void*> {
    LODE_ASSIGN_OR_RETURN(const DType dtype, ParseDType(name));
    LODE_ASSIGN_OR_RETURN(void* data, port.Data(dtype));
    LODE_ASSIGN_OR_RETURN(const int32_t count, Narrowed(port.shape().numel()));
    if (size != nullptr) *size = count;
    return data;
  });
}

}  // namespace
}  // namespace lode::paddle_api

namespace api = lode::paddle_api;

void PD_TensorDestroy(PD_Tensor* tensor) { delete tensor; }

const char* PD_TensorGetName(PD_Tensor* tensor) {
  return api::OrEmpty(api::Query(
      __func__, tensor, [](PD_Tensor& self) { return self.port->declared().name.c_str(); }));
}

PD_DataType PD_TensorGetDataType(PD_Tensor* tensor) {
  const auto type = [](PD_Tensor& self) {
    return std::optional(api::DataTypeOf(self.port->dtype()));
  };
  return api::Query(__func__, tensor, type).value_or(PD_DATA_UNK);
}

const char* PD_TensorGetDataTypeName(PD_Tensor* tensor) {
  // The names are literals, and so end in a NUL.
  return api::OrEmpty(api::Query(__func__, tensor, [](PD_Tensor& self) {
    return lode::DTypeName(self.port->dtype()).data();
  }));
}

void PD_TensorReshape(PD_Tensor* tensor, size_t rank, const int32_t* shape) {
  api::WithPort(__func__, tensor,
                [&](api::Port& port) { return port.Reshape(api::ParseShape(rank, shape)); });
}

PD_OneDimArrayInt32* PD_TensorGetShape(PD_Tensor* tensor) {
  const auto shape = [](api::Port& port) -> absl::StatusOr<std::vector<int32_t>> {
    std::vector<int32_t> sizes;
    for (const int64_t size : port.shape()) {
      LODE_ASSIGN_OR_RETURN(sizes.emplace_back(), api::Narrowed(size));
    }
    return sizes;
  };
  return api::Give(__func__, api::WithPort(__func__, tensor, shape));
}

void PD_TensorSetLod(PD_Tensor* tensor, PD_TwoDimArraySize* lod) {
  api::WithPort(__func__, tensor, [&](api::Port& port) { return port.SetLoD(api::ParseLoD(lod)); });
}

PD_TwoDimArraySize* PD_TensorGetLod(PD_Tensor* tensor) {
  const auto offsets = [](PD_Tensor& self) { return self.port->lod().ToOffsets(); };
  return api::Give(__func__, api::Query(__func__, tensor, offsets));
}

void PD_TensorShareExternalData(PD_Tensor* tensor, const char* dtype, const void* data,
                                PD_PlaceType place) {
  api::WithPort(__func__, tensor,
                [&](api::Port& port) { return port.Share(api::ParseDType(dtype, place), data); });
}

void PD_TensorCopyFromCpu(PD_Tensor* tensor, const char* dtype, const void* data) {
  api::CopyFromCpu(__func__, tensor, dtype, data);
}

void PD_TensorCopyToCpu(PD_Tensor* tensor, const char* dtype, void* data) {
  api::CopyToCpu(__func__, tensor, dtype, data);
}

void* PD_TensorMutableData(PD_Tensor* tensor, const char* dtype, PD_PlaceType place) {
  return api::MutableData(__func__, tensor, dtype, place);
}

void* PD_TensorData(PD_Tensor* tensor, const char* dtype, PD_PlaceType* place, int32_t* size) {
  return api::DataOf(__func__, tensor, dtype, place, size);
}

#define LODE_TYPED_FUNCTIONS(Name, T, dtype)                                      \
  void PD_TensorCopyFromCpu##Name(PD_Tensor* tensor, const T* data) {             \
    api::CopyFromCpu(__func__, tensor, dtype, data);                              \
  }                                                                               \
  void PD_TensorCopyToCpu##Name(PD_Tensor* tensor, T* data) {                     \
    api::CopyToCpu(__func__, tensor, dtype, data);                                \
  }                                                                               \
  T* PD_TensorMutableData##Name(PD_Tensor* tensor, PD_PlaceType place) {          \
    return static_cast<T*>(api::MutableData(__func__, tensor, dtype, place));     \
  }                                                                               \
  T* PD_TensorData##Name(PD_Tensor* tensor, PD_PlaceType* place, int32_t* size) { \
    return static_cast<T*>(api::DataOf(__func__, tensor, dtype, place, size));    \
  }

LODE_TYPED_FUNCTIONS(Float, float, "float32")
LODE_TYPED_FUNCTIONS(Int64, int64_t, "int64")
LODE_TYPED_FUNCTIONS(Int32, int32_t, "int32")
LODE_TYPED_FUNCTIONS(Uint8, uint8_t, "uint8")
LODE_TYPED_FUNCTIONS(Int8, int8_t, "int8")
