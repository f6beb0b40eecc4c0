#include "paddle_api/port.h"

#include <cstring>

#include "framework/base/status.h"

namespace lode::paddle_api {

Port::Port(VarDesc declared, bool is_input)
    : declared_(std::move(declared)),
      is_input_(is_input),
      dtype_(declared_.dtype),
      shape_(Invalid("it has no shape yet; reshape it before giving it values")),
      filled_(NoValues()) {}

absl::Status Port::NoValues() const {
  return absl::FailedPreconditionError(is_input_
                                           ? "it has no values; reshape it, and then copy them in"
                                           : "it has no values until a run succeeds");
}

Shape Port::shape() const { return shape_.value_or(is_input_ ? declared_.shape : Shape{0}); }

absl::Status Port::CheckIsInput() const {
  LODE_REQUIRE(is_input_, "it is an output, and only an input can be set");
  return absl::OkStatus();
}

absl::Status Port::CheckValues(DType dtype) const {
  LODE_RETURN_IF_ERROR(filled_);
  LODE_REQUIRE(dtype == dtype_, "its values are ", dtype_, ", but were asked for as ", dtype);
  return absl::OkStatus();
}

absl::Status Port::Reshape(absl::StatusOr<Shape> shape) {
  LODE_RETURN_IF_ERROR(CheckIsInput());
  const absl::StatusOr<size_t> size = shape.ok() ? ByteSize(dtype_, *shape) : shape.status();
  if (!size.ok()) {
    shape_ = filled_ = size.status();
    return filled_;
  }
  // A client that has the address may write the values there without saying so.
  const bool writable = lent_ && external_ == nullptr && *size <= capacity_;
  if (filled_.ok() && *size != bytes() && !writable) filled_ = NoValues();
  shape_ = std::move(shape);
  return absl::OkStatus();
}

absl::Status Port::SetLoD(absl::StatusOr<LoD> lod) {
  LODE_RETURN_IF_ERROR(CheckIsInput());
  lod_ = std::move(lod);
  return lod_.status();
}

absl::Status Port::Begin(const absl::StatusOr<DType>& dtype, bool has_data) {
  filled_ = NoValues();
  external_ = nullptr;
  LODE_RETURN_IF_ERROR(dtype.status());
  LODE_RETURN_IF_ERROR(shape_.status());
  LODE_ASSIGN_OR_RETURN(const size_t size, ByteSize(*dtype, *shape_));
  LODE_REQUIRE(has_data || size == 0, "its values are at NULL");
  dtype_ = *dtype;
  return absl::OkStatus();
}

absl::Status Port::Reserve() {
  if (memory_.bytes != nullptr && bytes() <= capacity_) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(memory_, Allocate(CPUPlace(), bytes()));
  capacity_ = bytes();
  lent_ = false;
  return absl::OkStatus();
}

absl::Status Port::CopyFrom(const absl::StatusOr<DType>& dtype, const void* data) {
  LODE_RETURN_IF_ERROR(CheckIsInput());
  const Memory previous = memory_;  // Which `data` may point into.
  LODE_RETURN_IF_ERROR(filled_ = Begin(dtype, data != nullptr));
  LODE_RETURN_IF_ERROR(filled_ = Reserve());
  if (bytes() > 0) std::memmove(memory_.bytes.get(), data, bytes());
  return absl::OkStatus();
}

absl::Status Port::Share(const absl::StatusOr<DType>& dtype, const void* data) {
  if (data == nullptr) return CopyFrom(dtype, data);
  LODE_RETURN_IF_ERROR(CheckIsInput());
  LODE_RETURN_IF_ERROR(filled_ = Begin(dtype, true));
  external_ = data;
  return absl::OkStatus();
}

absl::StatusOr<void*> Port::Lend(const absl::StatusOr<DType>& dtype) {
  // Some clients read an output in this way.
  if (!is_input_) return dtype.ok() ? Data(*dtype) : dtype.status();
  LODE_RETURN_IF_ERROR(filled_ = Begin(dtype, true));
  LODE_RETURN_IF_ERROR(filled_ = Reserve());
  lent_ = true;
  return memory_.bytes.get();
}

absl::Status Port::CopyTo(DType dtype, void* data) const {
  LODE_RETURN_IF_ERROR(CheckValues(dtype));
  if (bytes() == 0) return absl::OkStatus();
  LODE_REQUIRE(data != nullptr, "the address to copy it to is NULL");
  std::memmove(data, values(), bytes());
  return absl::OkStatus();
}

absl::StatusOr<void*> Port::Data(DType dtype) {
  LODE_RETURN_IF_ERROR(CheckValues(dtype));
  lent_ = true;
  return const_cast<void*>(values());
}

absl::StatusOr<Tensor> Port::Feed(bool may_be_kept) const {
  LODE_RETURN_IF_ERROR(filled_);
  LODE_RETURN_IF_ERROR(lod_.status());
  // The client's own memory may not be aligned as kernels expect.
  if (may_be_kept || external_ != nullptr)
    return Tensor::FromBytes(dtype_, *shape_, values(), bytes(), *lod_);
  Tensor feed = Tensor::FromMemory(dtype_, *shape_, memory_);
  LODE_RETURN_IF_ERROR(feed.SetLoD(*lod_));
  return feed;
}

void Port::DropResult() {
  shape_ = filled_ = NoValues();
  lod_ = LoD();
  if (lent_) return;
  memory_ = {};  // So that the next result can have it.
  capacity_ = 0;
}

void Port::SetResult(Tensor result) {
  const size_t size = result.byte_size();
  if (!lent_ || size > capacity_) {
    result.mutable_data();  // Copies it if it is a view of an input or a weight.
    memory_ = result.memory();
    capacity_ = size;
    lent_ = false;
  } else if (size > 0) {
    std::memmove(memory_.bytes.get(), result.data(), size);
  }
  dtype_ = result.dtype();
  shape_ = result.shape();
  lod_ = result.lod();
  filled_ = absl::OkStatus();
}

}  // namespace lode::paddle_api
