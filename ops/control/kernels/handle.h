// An array, or an array's gradient, travels as a handle: an empty tensor whose memory owns the
// contents. So the executor keeps and frees it like any other value.
#pragma once

#include <memory>
#include <utility>

#include "framework/base/status.h"
#include "framework/device/memory_use.h"
#include "framework/op/control.h"

namespace lode::kernels {

template <class Contents>
struct HandleDeleter {
  void operator()(std::byte*) const {}

  Contents contents;
};

template <class Contents>
void GiveHandle(Contents contents, DType dtype, Operand& out, Control& control) {
  const std::shared_ptr<std::byte> owner(static_cast<std::byte*>(nullptr),
                                         HandleDeleter<Contents>{std::move(contents)});
  control.Give(out, Tensor::FromMemory(dtype, {0}, {owner, CPUPlace()}));
}

// Null unless the tensor is a handle of that type.
template <class Contents>
const Contents* ContentsOf(const Tensor& tensor) {
  const auto* deleter = std::get_deleter<HandleDeleter<Contents>>(tensor.memory().bytes);
  return deleter != nullptr ? &deleter->contents : nullptr;
}

// An input to be kept in a handle. Handles that held handles could own themselves, or nest too
// deeply to be freed.
inline absl::StatusOr<Tensor> HoldElement(const Operand& input, Control& control) {
  LODE_ASSIGN_OR_RETURN(Tensor tensor, control.Hold(input));
  LODE_REQUIRE(tensor.data() != nullptr || tensor.memory().bytes.use_count() == 0,
               "input X is an array, but an element must be a tensor");
  return tensor;
}

// Counts the bytes of a handle's own containers against the run's limit, while the result lives.
inline absl::StatusOr<Memory> ChargeFor(size_t bytes) {
  LODE_RETURN_IF_ERROR(internal::CheckBudget(bytes));
  return internal::CountedMemory(nullptr, bytes, CPUPlace(), [](void*, Place) {});
}

}  // namespace lode::kernels
