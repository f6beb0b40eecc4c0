#include "ops/vision/kernels/resize_target.h"

namespace lode::kernels {
namespace {

constexpr int64_t kMaxResizedSize = INT32_MAX;

absl::Status CheckSizeTensors(const ResizeRequest& request) {
  const int64_t axes = request.sizes.rank();
  LODE_REQUIRE(request.size_tensor.empty() || std::ssize(request.size_tensor) == axes,
               "SizeTensor has ", request.size_tensor.size(), " variables, but needs ", axes);
  for (const Operand* size : request.size_tensor) {
    LODE_REQUIRE(Compatible(size->numel(), 1), "a SizeTensor has shape ", size->shape,
                 ", but must hold one number");
  }
  if (request.out_size != nullptr) {
    LODE_RETURN_IF_ERROR(CheckShape("OutSize", *request.out_size, {axes}));
  }
  const Operand* scale = request.scale_tensor;
  LODE_REQUIRE(scale == nullptr || scale->numel() == 1 || Compatible(scale->numel(), axes),
               "input Scale has shape ", scale->shape, ", but must hold one number or ", axes);
  LODE_REQUIRE(request.old || request.scale.empty() || std::ssize(request.scale) == axes,
               "'scale' has ", request.scale.size(), " entries, but needs ", axes, " or none");
  LODE_REQUIRE(request.exact_scale.empty() || std::ssize(request.exact_scale) == axes,
               "'exact_scale' has ", request.exact_scale.size(), " entries, but needs ", axes,
               " or none");
  return absl::OkStatus();
}

// Zero if there is none, or it is not known yet.
double GivenScale(const ResizeRequest& request, int axis) {
  if (request.old) axis = 0;
  if (const Operand* scale = request.scale_tensor) {
    return scale->data == nullptr ? 0 : scale->as<float>()[scale->numel() == 1 ? 0 : axis];
  }
  if (!request.exact_scale.empty()) return request.exact_scale[axis];
  return request.scale.empty() ? 0 : request.scale[axis];
}

}  // namespace

absl::StatusOr<ResizeTarget> ResizeRequest::Target(int axis, int64_t input) const {
  LODE_RETURN_IF_ERROR(CheckSizeTensors(*this));
  const bool listed = !size_tensor.empty();
  const double factor = listed ? 0 : GivenScale(*this, axis);
  ResizeTarget target = {.scale = old ? 0 : factor};
  if (const Operand* given = listed ? size_tensor[axis] : out_size) {
    if (given->data == nullptr) return target;
    target.size = given->IndexAt(listed ? 0 : axis);
  } else if (scale_tensor != nullptr && scale_tensor->data == nullptr) {
    return target;
  } else if (factor > 0) {
    if (!Known(input)) return target;
    const double size = exact_scale.empty() ? static_cast<float>(input) * static_cast<float>(factor)
                                            : static_cast<double>(input) * factor;
    target.size = static_cast<int64_t>(std::min(size, 0x1p40));
  } else {
    target.size = sizes[axis];
  }
  constexpr const char* kNames[] = {"width", "height", "depth"};
  LODE_REQUIRE(target.size > 0 && target.size <= kMaxResizedSize, "the output's ",
               kNames[sizes.rank() - 1 - axis], " would be ", target.size,
               ", but must be from 1 to ", kMaxResizedSize, "; give a positive scale or size");
  return target;
}

ResizeAxis ResizeTarget::From(int64_t inputs, bool align_corners, int64_t align_mode,
                              bool centre_lone_output) const {
  ResizeAxis axis = {inputs, 0, align_corners, !align_corners && align_mode == 0};
  if (size < 1 || (size == 1 && !(centre_lone_output && axis.half_pixel))) return axis;
  if (align_corners) {
    axis.ratio = static_cast<float>(inputs - 1) / static_cast<float>(size - 1);
  } else if (scale > 0) {
    axis.ratio = static_cast<float>(1.0 / scale);
  } else {
    axis.ratio = static_cast<float>(inputs) / static_cast<float>(size);
  }
  return axis;
}

}  // namespace lode::kernels
