// The contents of an array's handle.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "framework/op/control.h"
#include "ops/control/kernels/handle.h"

namespace lode::kernels {

// Immutable. Appending to the newest version adds to the shared list, which older versions do not
// see, so a loop that fills an array takes linear time.
class Array {
 public:
  static absl::StatusOr<Array> Of(absl::Span<const Tensor> elements) {
    Array array;
    LODE_RETURN_IF_ERROR(array.GrowTo(elements.size()));
    std::ranges::copy(elements, array.list_->tensors.begin());
    return array;
  }

  absl::Span<const Tensor> elements() const { return {list_->tensors.data(), size_}; }
  int64_t size() const { return static_cast<int64_t>(size_); }

  absl::StatusOr<Array> With(size_t index, Tensor element) const {
    const bool appends = index >= size_ && list_->tensors.size() == size_;
    LODE_ASSIGN_OR_RETURN(Array next, appends ? *this : Of(elements()));
    LODE_RETURN_IF_ERROR(next.GrowTo(std::max(size_, index + 1)));
    next.list_->tensors[index] = std::move(element);
    return next;
  }

 private:
  struct List {
    std::vector<Tensor> tensors;
    Memory charge;
  };

  absl::Status GrowTo(size_t size) {
    std::vector<Tensor>& tensors = list_->tensors;
    if (size > tensors.capacity()) {
      const size_t capacity = std::max(size, 2 * tensors.capacity());
      LODE_ASSIGN_OR_RETURN(list_->charge, ChargeFor(capacity * sizeof(Tensor)));
      tensors.reserve(capacity);
    }
    tensors.resize(size_ = size);
    return absl::OkStatus();
  }

  std::shared_ptr<List> list_ = std::make_shared<List>();
  size_t size_ = 0;
};

inline absl::StatusOr<Array> ReadArray(const Operand* input, Control& control) {
  if (input == nullptr) return Array();
  LODE_ASSIGN_OR_RETURN(const Tensor tensor, control.Hold(*input));
  if (const auto* array = ContentsOf<Array>(tensor)) return *array;
  LODE_REQUIRE(tensor.data() == nullptr, "a tensor (", tensor, ") was given in place of an array");
  return Array();
}

// All the elements, on the host.
inline absl::StatusOr<std::vector<Tensor>> ReadElements(const Operand& input, Control& control) {
  LODE_ASSIGN_OR_RETURN(const Array array, ReadArray(&input, control));
  LODE_REQUIRE(array.size() > 0, "the array is empty, so its result has no shape");
  std::vector<Tensor> elements;
  for (const Tensor& element : array.elements()) {
    LODE_ASSIGN_OR_RETURN(elements.emplace_back(),
                          element.place().is_host() ? element : element.To(CPUPlace()));
  }
  return elements;
}

}  // namespace lode::kernels
