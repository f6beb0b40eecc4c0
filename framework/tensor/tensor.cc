#include "framework/tensor/tensor.h"

#include <new>

#include "framework/base/check.h"
#include "framework/base/status.h"

namespace lode {

absl::StatusOr<Tensor> Empty(const Shape& shape, DType dtype, const EmptyOptions& options) {
  // A declaration in a file may have a dtype that Lode lacks.
  LODE_REQUIRE(DTypeFromNumber(static_cast<int>(dtype)).has_value(),
               "Lode has no tensors of dtype number ", static_cast<int>(dtype));
  LODE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(dtype, shape));
  LODE_ASSIGN_OR_RETURN(Memory memory, options.pin_memory
                                           ? AllocatePinnedOrPlain(bytes, WhenPoolIsFull::kWait)
                                           : Allocate(options.place.value_or(CPUPlace()), bytes));
  return Tensor::FromMemory(dtype, shape, std::move(memory));
}

absl::StatusOr<Tensor> Tensor::FromBytes(DType dtype, const Shape& shape, const void* bytes,
                                         size_t size, LoD lod) {
  LODE_ASSIGN_OR_RETURN(const size_t expected, ByteSize(dtype, shape));
  LODE_REQUIRE(size == expected, "shape ", shape, " takes ", shape.numel(), " values of ", dtype,
               " (", expected, " bytes), but ", size / SizeOf(dtype), " (", size, " bytes) came");
  LODE_ASSIGN_OR_RETURN(Tensor tensor, Empty(shape, dtype));
  LODE_RETURN_IF_ERROR(tensor.SetLoD(std::move(lod)));
  LODE_RETURN_IF_ERROR(CopyBytes(tensor.mutable_data(), CPUPlace(), bytes, CPUPlace(), size));
  return tensor;
}

Tensor Tensor::FromMemory(DType dtype, const Shape& shape, Memory memory, LoD lod) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.shape_ = shape;
  tensor.lod_ = std::move(lod);
  tensor.memory_ = std::move(memory);
  return tensor;
}

absl::Status Tensor::SetLoD(LoD lod) {
  LODE_REQUIRE(lod.known(), "a tensor's LoD needs offsets; make it with LoD::FromOffsets");
  LODE_RETURN_IF_ERROR(lod.CheckFits(shape_));
  lod_ = std::move(lod);
  return absl::OkStatus();
}

void* Tensor::mutable_data() {
  if (memory_.bytes.use_count() > 1) {
    absl::StatusOr<Tensor> own =
        CopyInto(is_pinned() ? AllocatePinnedOrPlain(byte_size(), WhenPoolIsFull::kWait)
                             : Allocate(place(), byte_size()));
    if (!own.ok()) throw std::bad_alloc();
    *this = *std::move(own);
  }
  return memory_.bytes.get();
}

absl::StatusOr<Tensor> Tensor::NewEmpty(const Shape& shape, const EmptyOptions& options) const {
  return Empty(shape, dtype_, {options.place.value_or(place()), options.pin_memory});
}

absl::StatusOr<Tensor> Tensor::To(Place place) const {
  if (place == memory_.place) return *this;
  return CopyInto(Allocate(place, byte_size()));
}

absl::StatusOr<Tensor> PinMemory(const Tensor& tensor) {
  if (tensor.is_pinned()) return tensor;
  return tensor.CopyInto(AllocatePinnedOrPlain(tensor.byte_size(), WhenPoolIsFull::kWait));
}

absl::StatusOr<Tensor> Tensor::CopyInto(absl::StatusOr<Memory> memory) const {
  LODE_RETURN_IF_ERROR(memory.status());
  LODE_RETURN_IF_ERROR(CopyBytes(memory->bytes.get(), memory->place, data(), place(), byte_size()));
  return FromMemory(dtype_, shape_, *std::move(memory), lod_);
}

void Tensor::CheckHostElements(DType wanted) const {
  LODE_CHECK(dtype_ == wanted, "the tensor holds ", dtype_, ", not ", wanted);
  LODE_CHECK(place().is_host(), "the tensor is on ", place(), "; call To(CPUPlace()) first");
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  out << tensor.dtype() << ' ' << tensor.shape();
  if (!tensor.lod().empty()) out << " lod " << tensor.lod();
  return out;
}

}  // namespace lode
