// Tensors, which never change once Python has them, and places.
#include <nanobind/ndarray.h>

#include "bindings.h"
#include "framework/base/status.h"
#include "framework/device/backend.h"
#include "framework/device/memory_use.h"

namespace lode::python {
namespace {

using HostArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using GpuArray = nb::ndarray<nb::ro, nb::device::cuda>;

nb::dlpack::dtype DlpackType(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = dtype == DType::kBool                               ? Code::Bool
                    : dtype == DType::kBFloat16                         ? Code::Bfloat
                    : IsFloating(dtype)                                 ? Code::Float
                    : dtype == DType::kUInt8 || dtype == DType::kUInt16 ? Code::UInt
                                                                        : Code::Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * SizeOf(dtype)), 1};
}

DType DTypeOfArray(nb::dlpack::dtype type) {
  for (const DType dtype : kAllDTypes) {
    if (DlpackType(dtype) == type) return dtype;
  }
  throw nb::type_error("Lode has no such dtype");
}

Tensor FromArray(const HostArray& array) {
  const Shape shape(absl::MakeConstSpan(array.shape_ptr(), array.ndim()));
  return Check(Tensor::FromBytes(DTypeOfArray(array.dtype()), shape, array.data(), array.nbytes()));
}

// Shares the array's bytes, and keeps it alive.
Tensor Borrow(const HostArray& array) {
  const Shape shape(absl::MakeConstSpan(array.shape_ptr(), array.ndim()));
  if (array.size() == 0 || reinterpret_cast<uintptr_t>(array.data()) % array.itemsize() != 0)
    return FromArray(array);
  auto* bytes = static_cast<std::byte*>(const_cast<void*>(array.data()));
  return Tensor::FromMemory(DTypeOfArray(array.dtype()), shape,
                            {{std::make_shared<HostArray>(array), bytes}, CPUPlace()});
}

bool IsRowMajor(const GpuArray& array) {
  int64_t stride = 1;
  for (size_t axis = array.ndim(); axis-- > 0;) {
    if (array.shape(axis) > 1 && array.stride(axis) != stride) return array.size() == 0;
    stride *= static_cast<int64_t>(array.shape(axis));
  }
  return true;
}

// The producer must have ordered its work before the legacy default stream. The copy follows on
// that stream and is complete on return, so plans can read it on any other.
Tensor FromGpuArray(const GpuArray& array) {
  if (!IsRowMajor(array)) {
    throw nb::buffer_error("an array on a GPU must be contiguous and row-major; make it so first");
  }
  const Shape shape(absl::MakeConstSpan(array.shape_ptr(), array.ndim()));
  const DType dtype = DTypeOfArray(array.dtype());
  const Place place = CUDAPlace(array.device_id());
  return CheckWithoutGil([&]() -> absl::StatusOr<Tensor> {
    LODE_ASSIGN_OR_RETURN(Tensor tensor, Empty(shape, dtype, {place}));
    LODE_RETURN_IF_ERROR(
        CopyBytes(tensor.mutable_data(), place, array.data(), place, tensor.byte_size()));
    return tensor;
  });
}

// A consumer lets go of an array as soon as its last kernel is queued, on a stream that DLPack does
// not tell. Lode must not reuse or change the block until that kernel has run.
void EndLoan(void* lent) noexcept {
  const std::unique_ptr<Memory> memory(static_cast<Memory*>(lent));
  if (memory->place.is_host()) return;
  WithoutGil([&] { return LoadedGpuBackend()->Synchronize(memory->place.index); }).IgnoreError();
}

// Shares the tensor's bytes, and keeps them alive.
template <class Framework>
nb::ndarray<Framework> Share(const Tensor& tensor, DType dtype) {
  const nb::capsule owner(new Memory(tensor.memory()), EndLoan);
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const Place place = tensor.place();
  // Pinned memory is named as the CPU's, since few libraries know DLPack's name for it.
  return {const_cast<void*>(tensor.data()),
          shape.size(),
          shape.data(),
          owner,
          nullptr,
          DlpackType(dtype),
          place.is_gpu() ? nb::device::cuda::value : nb::device::cpu::value,
          place.index};
}

Tensor Unshared(Tensor tensor) {
  tensor.mutable_data();
  return tensor;
}

// NumPy has no bfloat16, so as in Paddle that comes as its bits.
nb::ndarray<nb::numpy> IntoNumpy(Tensor tensor) {
  if (tensor.place().is_gpu()) tensor = CheckWithoutGil([&] { return tensor.To(CPUPlace()); });
  const DType dtype = tensor.dtype() == DType::kBFloat16 ? DType::kUInt16 : tensor.dtype();
  return Share<nb::numpy>(Unshared(std::move(tensor)), dtype);
}

Place PresentPlace(const std::string& text) {
  const Place place = Check(ParsePlace(text));
  if (place != CPUPlace()) {
    const auto backend = place.is_gpu() ? GpuBackend(place.index) : GpuBackend();
    Check(InContext(backend.status(), "cannot use the place ", place));
  }
  return place;
}

}  // namespace

void BindTensors(nb::module_& module) {
  nb::class_<LoD>(module, "LoD")
      .def_static("from_offsets",
                  [](LoD::Levels offsets) { return Check(LoD::FromOffsets(std::move(offsets))); })
      .def_static("from_lengths",
                  [](const LoD::Levels& lengths) { return Check(LoD::FromLengths(lengths)); })
      .def_prop_ro("offsets", &LoD::ToOffsets)
      .def_prop_ro("lengths", &LoD::ToLengths)
      .def("__len__", &LoD::levels);

  nb::class_<Tensor>(module, "Tensor")
      .def(nb::init<>())
      .def_static("from_array", FromArray, nb::arg("array").noconvert())
      .def_static("borrow", Borrow, nb::arg("array").noconvert())
      .def_static("from_gpu_array", FromGpuArray, nb::arg("array").noconvert())
      .def_static(
          "empty",
          [](const Sizes& shape, const std::string& dtype, const std::string& place, bool pin) {
            const EmptyOptions options = {Check(ParsePlace(place)), pin};
            const DType type = DTypeNamed(dtype);
            return CheckWithoutGil([&] { return Empty(Shape(shape), type, options); });
          })
      .def_prop_ro("shape",
                   [](const Tensor& t) { return Sizes(t.shape().begin(), t.shape().end()); })
      .def_prop_ro("dtype", [](const Tensor& t) { return std::string(DTypeName(t.dtype())); })
      .def_prop_ro("place", [](const Tensor& t) { return Cat(t.place()); })
      .def_prop_ro("lod", [](const Tensor& t) { return t.lod(); })
      .def("reshaped",
           [](const Tensor& t, const Sizes& sizes) {
             const Shape shape(sizes);
             if (!shape.known() || shape.numel() != t.numel() || !t.lod().CheckFits(shape).ok())
               Check(Invalid(t, " cannot take the shape ", shape));
             return Tensor::FromMemory(t.dtype(), shape, t.memory(), t.lod());
           })
      .def("with_lod",
           [](Tensor tensor, const LoD& lod) {
             Check(tensor.SetLoD(lod));
             return tensor;
           })
      .def("to",
           [](const Tensor& tensor, const std::string& text) {
             const Place place = Check(ParsePlace(text));
             return CheckWithoutGil([&] { return tensor.To(place); });
           })
      .def("pinned", [](const Tensor& t) { return CheckWithoutGil([&] { return PinMemory(t); }); })
      .def("copy", Unshared)
      .def("numpy", IntoNumpy)
      // These two leave the tensor empty, and copy only bytes that something else shares.
      .def("take", [](Tensor& t) { return Unshared(std::exchange(t, {})); })
      .def("take_numpy", [](Tensor& t) { return IntoNumpy(std::exchange(t, {})); })
      .def(
          "exporter", [](const Tensor& t) { return Share<nb::array_api>(t, t.dtype()).cast(); },
          nb::sig("def exporter(self) -> typing.Any"));

  module.def("check_dtype", [](const std::string& name) { DTypeNamed(name); });
  module.def("check_place", [](const std::string& text) { PresentPlace(text); });
  module.def("check_guard", [](const std::string& text) { Check(ParseGuard(text)); });
  module.def("gpu_count", [] { return GpuBackend().ok() ? (*GpuBackend())->device_count() : 0; });
  module.def("synchronize_gpu", [](int index) {
    Backend* backend = Check(GpuBackend(index));
    CheckWithoutGil([&] { return backend->Synchronize(index); });
  });
  module.def("trim_gpu_memory", TrimGpuMemory);
  module.def("host_bytes", [] { return GetMemoryStats().host_bytes; });
  module.def("gpu_bytes", [] { return GetMemoryStats().gpu_bytes; });
  module.def("default_gpu", DefaultGpu);
  module.def("gpu_is_present", GpuIsPresent);
  module.def("gpu_is_in_use", [] { return LoadedGpuBackend() != nullptr; });
}

}  // namespace lode::python
