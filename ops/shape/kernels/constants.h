// Numbers that an op holds as attributes, on their way into tensors.
#pragma once

#include <cstring>

#include "framework/op/convert.h"
#include "ops/shape/kernels/copier.h"

namespace lode::kernels {

// Stores a number as one element of any dtype.
template <class Number>
void StoreAs(DType dtype, Number number, void* to) {
  VisitDType(dtype, [&]<class T>(T) {
    const T element = ConvertTo<T>(number);
    std::memcpy(to, &element, sizeof element);
  });
}

template <class Number>
absl::Status FillWith(const StridedView& to, DType dtype, Number number, Copier& copier) {
  uint64_t element = 0;
  StoreAs(dtype, number, &element);
  return copier.Fill(to, &element);
}

// The constants of assign_value or set_value. Paddle has kept them in `values`, and before that in
// one list for each dtype.
class ConstantList {
 public:
  template <class Attrs>
  explicit ConstantList(const Attrs& attrs) {
    for (const auto* list :
         {&attrs.bool_values, &attrs.int32_values, &attrs.int64_values, &attrs.values.ints}) {
      if (!list->empty()) integers_ = *list;
    }
    reals_ = attrs.values.floats.empty() ? attrs.fp64_values : attrs.values.floats;
    singles_ = attrs.fp32_values;
  }

  // Fails unless there is one for each element of `shape`.
  absl::Status CheckFills(const Shape& shape) const;
  absl::Status Write(DType dtype, void* to, Copier& copier) const;

 private:
  size_t size() const { return integers_.size() + reals_.size() + singles_.size(); }

  absl::Span<const int64_t> integers_;
  absl::Span<const double> reals_;
  absl::Span<const float> singles_;
};

}  // namespace lode::kernels
