#include "ops/control/kernels/array.h"

#include <algorithm>

#include "framework/op/control.h"
#include "ops/control/args.h"
#include "ops/control/kernels/handle.h"
#include "ops/control/kernels/scalars.h"

namespace lode::kernels {
namespace {

absl::Status GiveElement(const Array& array, int64_t index, Operand& out, Control& control) {
  LODE_REQUIRE(index >= 0 && index < array.size(), "index ", index, " is outside an array of ",
               array.size(), " elements");
  const Tensor& element = array.elements()[index];
  LODE_REQUIRE(element.memory().bytes.use_count() > 0 || element.shape() != Shape{0}, "element ",
               index, " of the array was never written");
  control.Give(out, element);
  return absl::OkStatus();
}

Shape JoinedShape(const Shape& element, int axis, bool stack, int64_t size) {
  if (!stack) return element.With(axis, size);
  return element.Slice(0, axis).Append(size).Append(element.dims().subspan(axis));
}

absl::StatusOr<int> JoinAxis(const Shape& element, const TensorArrayToTensorAttrs& attrs) {
  LODE_REQUIRE(attrs.use_stack || element.rank() > 0, "0-d elements cannot be joined; stack them");
  return CheckAxis(attrs.axis, element.rank() + attrs.use_stack);
}

absl::StatusOr<Tensor> JoinOnHost(absl::Span<const Tensor> elements, const Shape& shape, int axis) {
  LODE_ASSIGN_OR_RETURN(Tensor joined, Empty(shape, elements[0].dtype()));
  const int64_t rows = shape.Product(0, axis);
  auto* out = static_cast<std::byte*>(joined.mutable_data());
  for (const Tensor& element : elements) {
    if (element.numel() == 0) continue;
    const size_t bytes = element.byte_size() / rows;
    const size_t row_bytes = joined.byte_size() / rows;
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(static_cast<const std::byte*>(element.data()) + row * bytes, bytes,
                  out + row * row_bytes);
    }
    out += bytes;
  }
  return joined;
}

}  // namespace

absl::Status Infer(const WriteToArrayArgs& op) {
  const std::optional<Operand> common = CommonType(op.x, op.array != nullptr ? *op.array : op.x);
  if (!common) return absl::FailedPreconditionError("the elements differ in rank or LoD level");
  op.out.ShapeLike(*common);
  return absl::OkStatus();
}

absl::Status RunControl(const WriteToArrayArgs& op, Control& control) {
  constexpr int64_t kMaxGap = 1 << 16;
  LODE_ASSIGN_OR_RETURN(const Array array, ReadArray(op.array, control));
  LODE_ASSIGN_OR_RETURN(const int64_t index, ReadIndex("I", op.i));
  const int64_t size = array.size();
  LODE_REQUIRE(index >= 0 && index <= size + kMaxGap, "index ", index,
               " is far outside an array of ", size, " elements; write at 0 to ", size);
  LODE_ASSIGN_OR_RETURN(Tensor element, HoldElement(op.x, control));
  LODE_ASSIGN_OR_RETURN(Array written, array.With(index, std::move(element)));
  GiveHandle(std::move(written), op.x.dtype, op.out, control);
  return absl::OkStatus();
}

absl::Status Infer(const ReadFromArrayArgs& op) {
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunControl(const ReadFromArrayArgs& op, Control& control) {
  LODE_ASSIGN_OR_RETURN(const Array array, ReadArray(&op.x, control));
  LODE_ASSIGN_OR_RETURN(const int64_t index, ReadIndex("I", op.i));
  return GiveElement(array, index, op.out, control);
}

absl::Status Infer(const SliceArrayArgs& op) {
  op.out.ShapeLike(op.input);
  return absl::OkStatus();
}

absl::Status RunControl(const SliceArrayArgs& op, Control& control) {
  LODE_ASSIGN_OR_RETURN(const Array array, ReadArray(&op.input, control));
  const int64_t size = array.size();
  const auto bound = [&](const char* name, const Operand* tensor, const Operand* listed,
                         const std::vector<int64_t>& attr) -> absl::StatusOr<int64_t> {
    if (tensor == nullptr) tensor = listed;
    LODE_REQUIRE(tensor != nullptr || attr.size() == 1, name, " must hold one number");
    LODE_ASSIGN_OR_RETURN(const int64_t value,
                          tensor != nullptr ? ReadIndex(name, *tensor) : attr[0]);
    return value < 0 ? value + size : value;
  };
  LODE_ASSIGN_OR_RETURN(int64_t start,
                        bound("starts", op.starts_tensor, op.starts_tensor_list, op.attrs.starts));
  if (!op.attrs.decrease_axis.empty()) return GiveElement(array, start, op.out, control);
  LODE_ASSIGN_OR_RETURN(const int64_t end,
                        bound("ends", op.ends_tensor, op.ends_tensor_list, op.attrs.ends));
  start = std::clamp<int64_t>(start, 0, size);
  const int64_t count = std::clamp(end, start, size) - start;
  LODE_ASSIGN_OR_RETURN(Array part, Array::Of(array.elements().subspan(start, count)));
  GiveHandle(std::move(part), op.input.dtype, op.out, control);
  return absl::OkStatus();
}

absl::Status Infer(const LodArrayLengthArgs& op) {
  op.out.dtype = DType::kInt64;
  op.out.shape = {1};
  return absl::OkStatus();
}

absl::Status RunControl(const LodArrayLengthArgs& op, Control& control) {
  LODE_ASSIGN_OR_RETURN(const Array array, ReadArray(op.x, control));
  LODE_ASSIGN_OR_RETURN(const Tensor length, Tensor::FromValues<int64_t>({1}, {array.size()}));
  control.Give(op.out, length);
  return absl::OkStatus();
}

absl::Status Infer(const TensorArrayToTensorArgs& op) {
  LODE_ASSIGN_OR_RETURN(const int axis, JoinAxis(op.x.shape, op.attrs));
  op.out.shape = JoinedShape(op.x.shape, axis, op.attrs.use_stack, kUnknown);
  if (op.out_index != nullptr) {
    op.out_index->dtype = DType::kInt32;
    op.out_index->shape = {kUnknown};
  }
  return absl::OkStatus();
}

absl::Status RunControl(const TensorArrayToTensorArgs& op, Control& control) {
  LODE_ASSIGN_OR_RETURN(const Array array, ReadArray(&op.x, control));
  LODE_REQUIRE(array.size() > 0, "the array is empty, so its result has no shape");
  const Tensor& first = array.elements()[0];
  const bool stack = op.attrs.use_stack;
  LODE_ASSIGN_OR_RETURN(const int axis, JoinAxis(first.shape(), op.attrs));
  const Shape wanted = stack ? first.shape() : first.shape().With(axis, kUnknown);
  std::vector<int32_t> sizes;
  int64_t total = 0;
  for (const Tensor& element : array.elements()) {
    LODE_REQUIRE(element.dtype() == first.dtype() && Compatible(element.shape(), wanted),
                 "element ", sizes.size(), " is ", element, ", but must be ", first.dtype(), " ",
                 wanted, " like the first");
    const int64_t size = axis < wanted.rank() ? element.shape()[axis] : 1;
    LODE_REQUIRE(op.out_index == nullptr || size <= INT32_MAX, "element ", sizes.size(), " is ",
                 element, ", whose size does not fit the int32 of OutIndex");
    sizes.push_back(size);
    total = AddSizes(total, stack ? 1 : size);
  }
  const absl::Span<const Tensor> elements = array.elements();
  const auto* on_gpu =
      std::ranges::find_if(elements, [](const Tensor& t) { return t.place().is_gpu(); });
  LODE_ASSIGN_OR_RETURN(const Tensor joined,
                        on_gpu != elements.end()
                            ? control.RunOnGpu(stack ? "stack" : "concat", elements,
                                               {{"axis", axis}}, on_gpu->place())
                            : JoinOnHost(elements, JoinedShape(wanted, axis, stack, total), axis));
  control.Give(op.out, joined);
  if (op.out_index == nullptr) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const Tensor index,
                        Tensor::FromValues<int32_t>({std::ssize(sizes)}, sizes));
  control.Give(*op.out_index, index);
  return absl::OkStatus();
}

}  // namespace lode::kernels
