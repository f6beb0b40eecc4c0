#include <algorithm>

#include "ops/elementwise/kernels/scalar.h"
#include "ops/linalg/args.h"
#include "ops/reduce/kernels/lines.h"

namespace lode::kernels {
namespace {

absl::StatusOr<int> CrossAxis(const CrossArgs& op) {
  constexpr int64_t kFirstThatFits = 9;
  const Shape& shape = op.x.shape;
  const auto fits = [](int64_t size) { return Compatible(size, 3); };
  int axis = static_cast<int>(std::find_if(shape.begin(), shape.end(), fits) - shape.begin());
  if (op.attrs.dim != kFirstThatFits) {
    LODE_ASSIGN_OR_RETURN(axis, CheckAxis(op.attrs.dim, shape.rank()));
  }
  LODE_REQUIRE(axis < shape.rank() && fits(shape[axis]), "X has shape ", shape,
               ", but the axis of the vectors must have size 3");
  return axis;
}

}  // namespace

absl::Status Infer(const CrossArgs& op) {
  LODE_RETURN_IF_ERROR(CrossAxis(op).status());
  op.out.ShapeLike(op.x);
  return CheckShape("Y", op.y, op.x.shape);
}

absl::Status RunCpu(const CrossArgs& op) {
  LODE_ASSIGN_OR_RETURN(const int axis, CrossAxis(op));
  const AxisSplit split(op.x.shape, axis);
  VisitNumber(op.x.dtype, [&]<class T>(T) {
    const T* x = op.x.as<T>();
    const T* y = op.y.as<T>();
    for (int64_t line = 0; line < split.outer * split.inner; ++line) {
      const auto at = [&](int i) { return LineStart(split, line) + i % 3 * split.inner; };
      for (int i = 0; i < 3; ++i) {
        op.out.as<T>()[at(i)] =
            Plus(Times(x[at(i + 1)], y[at(i + 2)]), Negative(Times(x[at(i + 2)], y[at(i + 1)])));
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
