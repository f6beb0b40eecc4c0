// A backward pass reads each gradient of an array once, so these ops change it where it is. That
// keeps the backward pass of a loop over an array linear in time.
#include <algorithm>
#include <map>
#include <memory>

#include "framework/op/control.h"
#include "ops/autodiff/args.h"
#include "ops/control/kernels/handle.h"
#include "ops/control/kernels/scalars.h"

namespace lode::kernels {
namespace {

struct ArrayGradient {
  struct Term {
    Tensor tensor;
    Memory charge;
  };
  using Terms = std::multimap<int64_t, Term>;  // By element.

  absl::Status Add(int64_t element, Tensor term) const {
    LODE_ASSIGN_OR_RETURN(Memory charge, ChargeFor(sizeof(Terms::value_type)));
    terms->emplace(element, Term{std::move(term), std::move(charge)});
    return absl::OkStatus();
  }

  template <class T>
  absl::Status Sum(int64_t element, absl::Span<T> total) const {
    std::ranges::fill(total, 0);
    for (auto [entry, end] = terms->equal_range(element); entry != end; ++entry) {
      LODE_ASSIGN_OR_RETURN(const Tensor term, entry->second.tensor.To(CPUPlace()));
      LODE_REQUIRE(term.dtype() == kDTypeOf<T> && term.numel() == std::ssize(total), "element ",
                   element, " has a gradient that is ", term, ", but it must be ", total.size(),
                   " of ", kDTypeOf<T>);
      std::ranges::transform(total, term.values<T>(), total.begin(), std::plus<>());
    }
    return absl::OkStatus();
  }

  std::shared_ptr<Terms> terms = std::make_shared<Terms>();
};

absl::StatusOr<ArrayGradient> ReadArrayGradient(const Operand& input, Control& control) {
  LODE_REQUIRE(input.numel() == 0, "a tensor of shape ", input.shape,
               " was given in place of an array's gradient");
  LODE_ASSIGN_OR_RETURN(const Tensor tensor, control.Hold(input));
  const auto* gradient = ContentsOf<ArrayGradient>(tensor);
  return gradient != nullptr ? *gradient : ArrayGradient();
}

absl::Status GiveArrayGradient(ArrayGradient gradient, DType dtype, Operand& out,
                               Control& control) {
  GiveHandle(std::move(gradient), dtype, out, control);
  return absl::OkStatus();
}

absl::Status InferArrayGradient(Operand& out) {
  out.shape = {kUnknown};
  return absl::OkStatus();
}

}  // namespace

absl::Status Infer(const ElementGradientArgs& op) { return InferArrayGradient(op.out); }

absl::Status RunControl(const ElementGradientArgs& op, Control& control) {
  LODE_ASSIGN_OR_RETURN(const int64_t index, ReadIndex("I", op.i));
  LODE_ASSIGN_OR_RETURN(Tensor term, HoldElement(op.x, control));
  const ArrayGradient gradient;
  LODE_RETURN_IF_ERROR(gradient.Add(index, std::move(term)));
  return GiveArrayGradient(gradient, op.x.dtype, op.out, control);
}

absl::Status Infer(const SplitGradientArgs& op) { return InferArrayGradient(op.out); }

absl::Status RunControl(const SplitGradientArgs& op, Control& control) {
  LODE_REQUIRE(IsIndex(op.sizes.dtype), "input Sizes is ", op.sizes.dtype,
               ", but must be int32 or int64");
  LODE_ASSIGN_OR_RETURN(const int axis, CheckAxis(op.attrs.axis, op.x.rank()));
  const AxisSplit split(op.x.shape, axis);
  const size_t slice_bytes = split.inner * SizeOf(op.x.dtype);
  const ArrayGradient gradient;
  int64_t start = 0;
  for (int64_t i = 0; i < op.sizes.numel(); ++i) {
    const int64_t size = op.attrs.use_stack ? 1 : op.sizes.IndexAt(i);
    LODE_REQUIRE(size >= 0 && size <= split.size - start, "element ", i, " lies outside shape ",
                 op.x.shape);
    LODE_ASSIGN_OR_RETURN(Tensor term, Empty({split.outer * size * split.inner}, op.x.dtype));
    auto* out = static_cast<std::byte*>(term.mutable_data());
    for (int64_t row = 0; row < split.outer && term.numel() > 0; ++row) {
      out = std::copy_n(op.x.as<std::byte>() + (row * split.size + start) * slice_bytes,
                        size * slice_bytes, out);
    }
    LODE_RETURN_IF_ERROR(gradient.Add(i, std::move(term)));
    start += size;
  }
  return GiveArrayGradient(gradient, op.x.dtype, op.out, control);
}

absl::Status Infer(const JoinGradientArgs& op) {
  op.out.shape = op.like.shape;
  return absl::OkStatus();
}

absl::Status RunControl(const JoinGradientArgs& op, Control& control) {
  LODE_REQUIRE(op.like.rank() > 0, "input Like is 0-d, but must have rows");
  LODE_ASSIGN_OR_RETURN(const ArrayGradient gradient, ReadArrayGradient(op.x, control));
  LODE_ASSIGN_OR_RETURN(Tensor joined, Empty(op.like.shape, op.like.dtype));
  LODE_RETURN_IF_ERROR(VisitFloat(op.like.dtype, [&]<class T>(T) {
    absl::Span<T> rest = joined.mutable_values<T>();
    for (int64_t i = 0; i < op.sizes.numel(); ++i) {
      const int64_t count = MultiplySizes(op.sizes.IndexAt(i), op.like.row_size());
      LODE_REQUIRE(count >= 0 && count <= std::ssize(rest), "element ", i, " lies outside shape ",
                   op.like.shape);
      LODE_RETURN_IF_ERROR(gradient.Sum(i, rest.first(count)));
      rest.remove_prefix(count);
    }
    std::ranges::fill(rest, 0);
    return absl::OkStatus();
  }));
  control.Give(op.out, joined);
  return absl::OkStatus();
}

absl::Status Infer(const AddArrayGradientsArgs& op) { return InferArrayGradient(op.out); }

absl::Status RunControl(const AddArrayGradientsArgs& op, Control& control) {
  LODE_ASSIGN_OR_RETURN(const ArrayGradient sum, ReadArrayGradient(op.x, control));
  LODE_ASSIGN_OR_RETURN(const ArrayGradient more, ReadArrayGradient(op.y, control));
  LODE_REQUIRE(sum.terms != more.terms, "X and Y are one gradient, but each is used up");
  sum.terms->merge(*more.terms);
  return GiveArrayGradient(sum, op.x.dtype, op.out, control);
}

absl::Status Infer(const TakeElementGradientArgs& op) {
  op.element.shape = {kUnknown};
  return InferArrayGradient(op.rest);
}

absl::Status RunControl(const TakeElementGradientArgs& op, Control& control) {
  LODE_REQUIRE(op.x.dtype == DType::kFloat32 || op.x.dtype == DType::kFloat64, "input X is ",
               op.x.dtype, ", but must be float32 or float64");
  LODE_ASSIGN_OR_RETURN(const int64_t index, ReadIndex("I", op.i));
  LODE_ASSIGN_OR_RETURN(const ArrayGradient gradient, ReadArrayGradient(op.x, control));
  const auto [begin, end] = gradient.terms->equal_range(index);
  LODE_ASSIGN_OR_RETURN(Tensor sum,
                        Empty({begin == end ? 0 : begin->second.tensor.numel()}, op.x.dtype));
  LODE_RETURN_IF_ERROR(VisitFloat(
      op.x.dtype, [&]<class T>(T) { return gradient.Sum(index, sum.mutable_values<T>()); }));
  gradient.terms->erase(index);
  control.Give(op.element, sum);
  return GiveArrayGradient(gradient, op.x.dtype, op.rest, control);
}

}  // namespace lode::kernels
