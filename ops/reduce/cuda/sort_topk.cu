// argsort and top_k_v2, as a merge sort in which each element works out its own next place. A run
// keeps only its first k elements, so for a small k little is left after the first pass.
#include "ops/elementwise/cuda/optional.h"
#include "ops/elementwise/kernels/scalar.h"
#include "ops/reduce/args.h"
#include "ops/reduce/kernels/argmax.h"
#include "ops/reduce/kernels/lines.h"

namespace lode::kernels {
namespace {

constexpr int64_t kFirstRunWidth = 64;

// Each `width` elements of each line, sorted and cut short: [outer, count, kept, inner].
template <class T>
struct SortedRuns {
  // How many of its `kept` places a run fills. A run beyond the last fills none.
  __device__ int64_t Filled(int64_t run) const {
    return Clamp<int64_t>(lines.size - run * width, 0, kept);
  }
  __device__ int64_t At(int64_t outer, int64_t run, int64_t rank, int64_t inner) const {
    return ((outer * count + run) * kept + rank) * lines.inner + inner;
  }
  int64_t places() const { return lines.outer * count * kept * lines.inner; }

  AxisSplit lines;
  int64_t width;
  int64_t count;
  int64_t kept;
  T* values;
  int64_t* positions;
};

// Equal values keep their order.
template <class T>
__device__ bool GoesBefore(T value, T other, bool came_before, bool descending) {
  const T low = descending ? other : value;
  const T high = descending ? value : other;
  return came_before ? !SortsBefore(high, low) : SortsBefore(low, high);
}

template <class T>
absl::Status SortFirstRuns(const T* x, bool descending, const SortedRuns<T>& to,
                           cuda::Context& gpu) {
  const AxisSplit lines = to.lines;
  return gpu.ForEach(lines.outer * lines.size * lines.inner, [=] __device__(int64_t i) {
    const auto [slice, inner] = cuda::Divide(i, lines.inner);
    const auto [outer, position] = cuda::Divide(slice, lines.size);
    const int64_t run = position / kFirstRunWidth;
    const int64_t end = Minimum((run + 1) * kFirstRunWidth, lines.size);
    const T value = x[i];
    int64_t rank = 0;
    for (int64_t other = run * kFirstRunWidth; other < end; ++other) {
      rank +=
          GoesBefore(x[i + (other - position) * lines.inner], value, other < position, descending);
      if (rank == to.kept) return;
    }
    const int64_t at = to.At(outer, run, rank, inner);
    to.values[at] = value;
    to.positions[at] = position;
  });
}

template <class T>
absl::Status MergeRuns(const SortedRuns<T>& from, bool descending, const SortedRuns<T>& to,
                       cuda::Context& gpu) {
  return gpu.ForEach(from.places(), [=] __device__(int64_t i) {
    const auto [place, inner] = cuda::Divide(i, from.lines.inner);
    const auto [slice, rank] = cuda::Divide(place, from.kept);
    const auto [outer, run] = cuda::Divide(slice, from.count);
    if (rank >= from.Filled(run)) return;
    const T value = from.values[i];
    const int64_t twin = run ^ 1;
    int64_t ahead = 0;  // Of the twin's elements.
    for (int64_t end = from.Filled(twin); ahead < end;) {
      const int64_t middle = (ahead + end) / 2;
      if (GoesBefore(from.values[from.At(outer, twin, middle, inner)], value, twin < run,
                     descending)) {
        ahead = middle + 1;
      } else {
        end = middle;
      }
    }
    if (rank + ahead >= to.kept) return;
    const int64_t at = to.At(outer, run / 2, rank + ahead, inner);
    to.values[at] = value;
    to.positions[at] = from.positions[i];
  });
}

template <class T>
absl::Status SortLinesAs(const Operand& x, int64_t axis, bool descending, Operand& out,
                         Operand& indices, Scratch& scratch, cuda::Context& gpu) {
  const AxisSplit lines = LinesOf(x, axis);
  const int64_t k = LinesOf(out, axis).size;
  const auto runs_of = [&](int64_t width) {
    return SortedRuns<T>{lines,
                         width,
                         cuda::DivideUp(lines.size, width),
                         std::min(width, k),
                         out.as<T>(),
                         indices.as<int64_t>()};
  };
  // Passes write to two buffers by turns, and the last to the results.
  int64_t room = 0;
  for (int64_t width = kFirstRunWidth; width < lines.size; width *= 2) {
    room = std::max(room, runs_of(width).places());
  }
  T* values = scratch.Take<T>(2 * room);
  auto* positions = scratch.Take<int64_t>(2 * room);
  SortedRuns<T> from = runs_of(kFirstRunWidth);
  for (int pass = 0; pass == 0 || from.count > 1; ++pass) {
    SortedRuns<T> to = runs_of(kFirstRunWidth << pass);
    if (to.count > 1) {
      to.values = values + pass % 2 * room;
      to.positions = positions + pass % 2 * room;
    }
    LODE_RETURN_IF_ERROR(pass == 0 ? SortFirstRuns(x.as<T>(), descending, to, gpu)
                                   : MergeRuns(from, descending, to, gpu));
    from = to;
  }
  return absl::OkStatus();
}

// Writes as much of each sorted line of `x` as `out` has room for.
absl::Status SortLinesOnGpu(const Operand& x, int64_t axis, bool descending, Operand& out,
                            Operand& indices, Scratch& scratch, cuda::Context& gpu) {
  if (out.numel() == 0) return absl::OkStatus();
  return VisitNumber(x.dtype, [&]<class T>(T) {
    return SortLinesAs<T>(x, axis, descending, out, indices, scratch, gpu);
  });
}

// Sends each gradient back to where its value came from. No two on a line came from one place.
absl::Status UnsortLinesOnGpu(const Operand& d_out, const Operand& indices, int64_t axis,
                              Operand* d_x, cuda::Context& gpu) {
  if (d_x == nullptr || d_x->numel() == 0) return absl::OkStatus();
  LODE_RETURN_IF_ERROR(ZeroIfWanted({d_x}, gpu));
  const int64_t k = LinesOf(d_out, axis).size;
  const AxisSplit lines = LinesOf(*d_x, axis);
  const auto* positions = indices.as<int64_t>();
  const auto* from = d_out.as<float>();
  auto* to = d_x->as<float>();
  const cuda::FaultReporter faults = gpu.Faults(PositionOutsideLine);
  return gpu.ForEach(d_out.numel(), [=] __device__(int64_t i) {
    if (!faults.InRange(positions[i], i, lines.size)) return;
    const auto [slice, inner] = cuda::Divide(i, lines.inner);
    const int64_t outer = cuda::Divide(slice, k).quotient;
    to[(outer * lines.size + positions[i]) * lines.inner + inner] = from[i];
  });
}

}  // namespace

absl::Status RunCuda(const ArgsortArgs& op, cuda::Context& gpu) {
  return SortLinesOnGpu(op.x, op.attrs.axis, op.attrs.descending, op.out, op.indices, op.scratch,
                        gpu);
}

absl::Status RunCuda(const TopKArgs& op, cuda::Context& gpu) {
  return SortLinesOnGpu(op.x, op.attrs.axis, op.attrs.largest, op.out, op.indices, op.scratch, gpu);
}

absl::Status RunCuda(const ArgsortBackwardArgs& op, cuda::Context& gpu) {
  return UnsortLinesOnGpu(op.d_out, op.indices, op.attrs.axis, op.d_x, gpu);
}

absl::Status RunCuda(const TopKBackwardArgs& op, cuda::Context& gpu) {
  return UnsortLinesOnGpu(op.d_out, op.indices, op.attrs.axis, op.d_x, gpu);
}

}  // namespace lode::kernels
