#include <algorithm>
#include <cmath>

#include "ops/creation/kernels/range_linspace.h"
#include "ops/elementwise/kernels/one_number.h"
#include "ops/shape/kernels/constants.h"
#include "ops/shape/kernels/entries.h"

namespace lode::kernels {
namespace {

template <class T>
absl::StatusOr<int64_t> RangeLength(T start, T end, T step) {
  LODE_REQUIRE(step != 0, "Step is 0, but must be positive or negative");
  if (step > 0 ? end <= start : end >= start) return 0;
  if constexpr (std::is_integral_v<T>) {
    const __int128_t span = __int128_t{end} - start;
    return static_cast<int64_t>(
        std::min<__int128_t>((span - (step > 0 ? 1 : -1)) / step + 1, INT64_MAX));
  } else {
    const T length = std::ceil((end - start) / step);
    LODE_REQUIRE(length < 0x1p62, "there is no range from ", start, " to ", end, " by ", step);
    return static_cast<int64_t>(length);
  }
}

}  // namespace

absl::Status Infer(const RangeArgs& op) {
  LODE_RETURN_IF_ERROR(CheckOneNumber("Start", &op.start));
  LODE_RETURN_IF_ERROR(CheckOneNumber("End", &op.end));
  LODE_RETURN_IF_ERROR(CheckOneNumber("Step", &op.step));
  op.out.shape = {kUnknown};
  if (!op.start.data || !op.end.data || !op.step.data) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(op.out.shape[0], VisitNumber(op.start.dtype, [&]<class T>(T) {
                          return RangeLength(ElementAs<T>(op.start, 0), ElementAs<T>(op.end, 0),
                                             ElementAs<T>(op.step, 0));
                        }));
  return absl::OkStatus();
}

absl::Status RunCpu(const RangeArgs& op) {
  VisitNumber(op.out.dtype, [&]<class T>(T) {
    const T start = ElementAs<T>(op.start, 0);
    const T step = ElementAs<T>(op.step, 0);
    for (int64_t i = 0; i < op.out.shape[0]; ++i) op.out.as<T>()[i] = RangeElement(start, step, i);
  });
  return absl::OkStatus();
}

absl::Status Infer(const LinspaceArgs& op) {
  LODE_RETURN_IF_ERROR(CheckOneNumber("Start", &op.start));
  LODE_RETURN_IF_ERROR(CheckOneNumber("Stop", &op.stop));
  LODE_RETURN_IF_ERROR(CheckOneNumber("Num", &op.num));
  const int64_t count = op.num.data != nullptr ? op.num.IndexAt(0) : kUnknownEntry;
  op.out.dtype = op.attrs.dtype;
  LODE_ASSIGN_OR_RETURN(op.out.shape, ShapeOfEntries("Num", {count}));
  return absl::OkStatus();
}

absl::Status RunCpu(const LinspaceArgs& op) {
  const auto end_point = [&](const Operand& input) {
    const double value = ElementAs<double>(input, 0);
    return IsFloating(op.out.dtype) ? value : std::trunc(value);
  };
  const double start = end_point(op.start);
  const double stop = end_point(op.stop);
  const int64_t count = op.out.numel();
  const double step = count > 1 ? (stop - start) / static_cast<double>(count - 1) : 0;
  for (int64_t i = 0; i < count; ++i) {
    // Each half is measured from its own end, so that both ends are exact.
    const double value = i == 0 || i < count / 2 ? start + step * i : stop - step * (count - 1 - i);
    StoreAs(op.out.dtype, value, op.out.as<std::byte>() + i * SizeOf(op.out.dtype));
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
