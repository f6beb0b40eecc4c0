#include "ops/shape/kernels/copier.h"

#include <algorithm>
#include <cstring>

#include "framework/base/parallel.h"
#include "ops/shape/kernels/add_run.h"
#include "ops/simd/arrays/transpose.h"

namespace lode::kernels {
namespace {

using CopyAxis = StridedCopy::Axis;

// For ParallelRanges: moving a byte takes about as long as this many arithmetic operations.
constexpr int64_t kCostPerByte = 2;

// Copies runs of kSize to 2 * kSize bytes, each as two moves that may overlap.
template <int64_t kSize>
void CopyShortRuns(std::byte* to, const std::byte* from, CopyAxis axis, int64_t run) {
  for (int64_t i = 0; i < axis.size; ++i, to += axis.to_stride, from += axis.from_stride) {
    std::memcpy(to, from, kSize);
    std::memcpy(to + run - kSize, from + run - kSize, kSize);
  }
}

template <class T>
void CopyElements(std::byte* to, const std::byte* from, CopyAxis axis) {
  constexpr int64_t kBlock = 32 / sizeof(T);
  if (axis.from_stride == 0 && axis.to_stride == sizeof(T) && axis.size >= kBlock) {
    T block[kBlock];
    for (T& element : block) std::memcpy(&element, from, sizeof(T));
    std::byte* last = to + (axis.size - kBlock) * sizeof(T);
    for (; to < last; to += sizeof block) std::memcpy(to, block, sizeof block);
    std::memcpy(last, block, sizeof block);
    return;
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < axis.size; ++i, to += axis.to_stride, from += axis.from_stride) {
    std::memcpy(to, from, sizeof(T));
  }
}

void CopyRuns(std::byte* to, const std::byte* from, CopyAxis axis, int64_t run) {
  if (run > 64) {
    for (int64_t i = 0; i < axis.size; ++i) {
      std::memcpy(to + i * axis.to_stride, from + i * axis.from_stride, run);
    }
    return;
  }
  if (run == 4) return CopyElements<uint32_t>(to, from, axis);
  if (run == 8) return CopyElements<uint64_t>(to, from, axis);
  if (run >= 32) return CopyShortRuns<32>(to, from, axis, run);
  if (run >= 16) return CopyShortRuns<16>(to, from, axis, run);
  if (run >= 8) return CopyShortRuns<8>(to, from, axis, run);
  if (run >= 4) return CopyShortRuns<4>(to, from, axis, run);
  if (run >= 2) return CopyShortRuns<2>(to, from, axis, run);
  if (run == 1) CopyElements<uint8_t>(to, from, axis);
}

void CopyOneRun(std::byte* to, const std::byte* from, int64_t run) {
  if (run <= 64) return CopyRuns(to, from, {1, 0, 0}, run);
  ParallelRanges(run, kCostPerByte, [&](int64_t begin, int64_t end) {
    std::memcpy(to + begin, from + begin, end - begin);
  });
}

// Walks `count` axes. With `transposes`, the last two are a matrix of 4-byte elements to transpose.
void WalkAxes(std::byte* to, const std::byte* from, const CopyAxis* axes, int64_t count,
              int64_t run, bool transposes) {
  if (count == 1) return CopyRuns(to, from, axes[0], run);
  if (count == 2 && transposes) {
    return simd::Transpose(reinterpret_cast<const float*>(from), axes[1].size, axes[0].size,
                           axes[1].from_stride / run, reinterpret_cast<float*>(to),
                           axes[0].to_stride / run);
  }
  for (int64_t i = 0; i < axes[0].size; ++i) {
    WalkAxes(to + i * axes[0].to_stride, from + i * axes[0].from_stride, axes + 1, count - 1, run,
             transposes);
  }
}

template <class T>
void AddAlongAxes(std::byte* to, const std::byte* from, const CopyAxis* axes, int64_t count,
                  int64_t run) {
  T* sums = reinterpret_cast<T*>(to);
  if (count == 0) {
    AddRun(sums, reinterpret_cast<const T*>(from), run / sizeof(T));
  } else if (count == 1 && run == sizeof(T) && axes[0].to_stride == 0) {
    double sum = 0;
    for (int64_t i = 0; i < axes[0].size; ++i) {
      sum += *reinterpret_cast<const T*>(from + i * axes[0].from_stride);
    }
    *sums += static_cast<T>(sum);
  } else {
    for (int64_t i = 0; i < axes[0].size; ++i) {
      AddAlongAxes<T>(to + i * axes[0].to_stride, from + i * axes[0].from_stride, axes + 1,
                      count - 1, run);
    }
  }
}

// The outermost axis that divides well among threads, or else the longest.
int64_t AxisToShare(const StridedCopy& copy) {
  const auto length = [](const CopyAxis& axis) { return std::min<int64_t>(axis.size, 16); };
  const auto shorter = [&](const CopyAxis& a, const CopyAxis& b) { return length(a) < length(b); };
  return std::max_element(copy.axes, copy.axes + copy.rank, shorter) - copy.axes;
}

class CpuCopier final : public Copier {
 public:
  absl::Status Copy(const StridedView& to, const StridedView& from) override {
    StridedCopy copy(to, from);
    if (copy.rank == 0) {
      CopyOneRun(copy.to, copy.from, copy.run);
      return absl::OkStatus();
    }
    // Runs of narrower elements that add up to four bytes may be out of line.
    const int transposed = copy.run == 4 && to.element_size == 4 ? copy.TransposedAxis() : -1;
    if (transposed >= 0) copy.MoveInwards(transposed);
    const int64_t shared = AxisToShare(copy);
    const CopyAxis whole = copy.axes[shared];
    const int64_t cost = copy.runs() / whole.size * copy.run * kCostPerByte;
    ParallelRanges(whole.size, cost, [&](int64_t begin, int64_t end) {
      CopyAxis axes[StridedView::kMaxRank];
      std::copy_n(copy.axes, copy.rank, axes);
      axes[shared].size = end - begin;
      WalkAxes(copy.to + begin * whole.to_stride, copy.from + begin * whole.from_stride, axes,
               copy.rank, copy.run, transposed >= 0);
    });
    return absl::OkStatus();
  }

  absl::Status Add(const StridedView& to, const StridedView& from) override {
    const StridedCopy copy(to, from);
    (to.element_size == 4 ? AddAlongAxes<float> : AddAlongAxes<double>)(copy.to, copy.from,
                                                                        copy.axes, copy.rank,
                                                                        copy.run);
    return absl::OkStatus();
  }

  absl::Status Fill(const StridedView& to, const void* element) override {
    StridedView one = to.WithoutAxes();
    one.data = static_cast<std::byte*>(const_cast<void*>(element));
    return Copy(to, one.BroadcastTo(to));
  }

  absl::Status Put(void* to, const void* bytes, size_t size) override {
    std::memcpy(to, bytes, size);
    return absl::OkStatus();
  }

  absl::Status Interleave(Direction direction, InputList parts, const Operand& whole,
                          int64_t rows) override {
    if (whole.numel() == 0) return absl::OkStatus();
    const auto element_size = static_cast<int64_t>(SizeOf(whole.dtype));
    const int64_t row_bytes = whole.numel() / rows * element_size;
    const auto move_rows = [&](int64_t first, int64_t count) {
      std::byte* joined = static_cast<std::byte*>(whole.data) + first * row_bytes;
      for (const Operand* part : parts) {
        const int64_t run = part->numel() / rows * element_size;
        std::byte* apart = static_cast<std::byte*>(part->data) + first * run;
        const bool joins = direction == Direction::kJoin;
        if (rows == 1) {
          CopyOneRun(joins ? joined : apart, joins ? apart : joined, run);
        } else if (joins) {
          CopyRuns(joined, apart, {count, row_bytes, run}, run);
        } else {
          CopyRuns(apart, joined, {count, run, row_bytes}, run);
        }
        joined += run;
      }
    };
    if (rows == 1) {
      move_rows(0, 1);
      return absl::OkStatus();
    }
    // A block of the whole stays in the cache until every part has visited it.
    const int64_t block = std::max<int64_t>(16, (16 << 10) / row_bytes);
    ParallelRanges(rows, row_bytes * kCostPerByte, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; row += block) move_rows(row, std::min(block, end - row));
    });
    return absl::OkStatus();
  }
};

}  // namespace

Copier& HostCopier() {
  static Copier* const copier = new CpuCopier;
  return *copier;
}

}  // namespace lode::kernels
