#include <algorithm>
#include <array>
#include <cstring>

#include "ops/cuda/context.h"
#include "ops/shape/cuda/units.h"
#include "ops/shape/kernels/copier.h"

namespace lode::kernels {
namespace {

uint64_t AlignmentBits(const StridedCopy& copy) {
  uint64_t bits =
      reinterpret_cast<uintptr_t>(copy.to) | reinterpret_cast<uintptr_t>(copy.from) | copy.run;
  for (int i = 0; i < copy.rank; ++i) bits |= copy.axes[i].to_stride | copy.axes[i].from_stride;
  return bits;
}

struct ByteOffsets {
  int64_t to;
  int64_t from;
};

// Of position `index` among the first `rank` axes.
__device__ ByteOffsets OffsetsAt(const StridedCopy& copy, int rank, int64_t index) {
  ByteOffsets offsets = {0, 0};
  for (int i = rank - 1; i >= 0; --i) {
    const auto [outer, position] = cuda::Divide(index, copy.axes[i].size);
    offsets.to += position * copy.axes[i].to_stride;
    offsets.from += position * copy.axes[i].from_stride;
    index = outer;
  }
  return offsets;
}

template <class T>
absl::Status CopyInUnits(const StridedCopy& copy, cuda::Context& gpu) {
  const int64_t per_run = copy.run / sizeof(T);
  return gpu.ForEach(copy.runs() * per_run, [=] __device__(int64_t i) {
    const auto [run, unit] = cuda::Divide(i, per_run);
    const ByteOffsets at = OffsetsAt(copy, copy.rank, run);
    reinterpret_cast<T*>(copy.to + at.to)[unit] =
        reinterpret_cast<const T*>(copy.from + at.from)[unit];
  });
}

// `pattern` is the element, repeated to fill eight bytes.
template <class T>
absl::Status FillInUnits(const StridedCopy& copy, uint64_t pattern, cuda::Context& gpu) {
  const int64_t per_run = copy.run / sizeof(T);
  return gpu.ForEach(copy.runs() * per_run, [=] __device__(int64_t i) {
    const auto [run, unit] = cuda::Divide(i, per_run);
    const SixteenBytes twice = {{pattern, pattern}};
    T value;
    memcpy(&value, &twice, sizeof value);
    reinterpret_cast<T*>(copy.to + OffsetsAt(copy, copy.rank, run).to)[unit] = value;
  });
}

// One thread makes each sum, or one warp if it is long, so that none needs an atomic.
template <class T>
absl::Status AddWithRepeats(const StridedCopy& copy, cuda::Context& gpu) {
  StridedCopy sums = copy;
  StridedCopy terms = copy;
  sums.rank = terms.rank = 0;
  for (int i = 0; i < copy.rank; ++i) {
    StridedCopy& side = copy.axes[i].to_stride == 0 ? terms : sums;
    side.axes[side.rank++] = copy.axes[i];
  }
  const int64_t per_run = copy.run / sizeof(T);
  const int64_t term_count = terms.runs();
  const int lanes = term_count >= cuda::kWarpSize ? cuda::kWarpSize : 1;
  const auto add = [=] __device__(int64_t i, int lane) {
    const auto [run, unit] = cuda::Divide(i, per_run);
    const ByteOffsets at = OffsetsAt(sums, sums.rank, run);
    T sum = 0;
    for (int64_t term = lane; term < term_count; term += lanes) {
      const int64_t offset = at.from + OffsetsAt(terms, terms.rank, term).from;
      sum += reinterpret_cast<const T*>(sums.from + offset)[unit];
    }
    if (lanes > 1) sum = cuda::WarpSum(sum);
    if (lane == 0) reinterpret_cast<T*>(sums.to + at.to)[unit] += sum;
  };
  if (lanes > 1) return gpu.ForEachByWarp(sums.runs() * per_run, add);
  return gpu.ForEach(sums.runs() * per_run, [=] __device__(int64_t i) { add(i, 0); });
}

constexpr int kTileSide = 32;
constexpr int kTilePitch = kTileSide + 1;  // Keeps a column out of one bank.

// Transposes the last two axes through shared memory, so that reads and writes both coalesce.
__global__ void TransposeTiles(StridedCopy copy, int64_t tiles_across, int64_t tiles_down,
                               int64_t tiles) {
  uint32_t* tile = cuda::SharedMemory<uint32_t>();
  const StridedCopy::Axis across = copy.axes[copy.rank - 2];  // Dense in the source.
  const StridedCopy::Axis down = copy.axes[copy.rank - 1];    // Dense in the target.
  const int lane = threadIdx.x % kTileSide;
  for (int64_t t = blockIdx.x; t < tiles; t += gridDim.x) {
    const int64_t left = t % tiles_across * kTileSide;
    const int64_t top = t / tiles_across % tiles_down * kTileSide;
    const ByteOffsets at = OffsetsAt(copy, copy.rank - 2, t / (tiles_across * tiles_down));
    for (int line = threadIdx.x / kTileSide; line < kTileSide; line += blockDim.x / kTileSide) {
      if (top + line >= down.size || left + lane >= across.size) continue;
      const std::byte* row = copy.from + at.from + (top + line) * down.from_stride;
      tile[line * kTilePitch + lane] = reinterpret_cast<const uint32_t*>(row)[left + lane];
    }
    __syncthreads();
    for (int line = threadIdx.x / kTileSide; line < kTileSide; line += blockDim.x / kTileSide) {
      if (left + line >= across.size || top + lane >= down.size) continue;
      std::byte* row = copy.to + at.to + (left + line) * across.to_stride;
      reinterpret_cast<uint32_t*>(row)[top + lane] = tile[lane * kTilePitch + line];
    }
    __syncthreads();
  }
}

// Some neighbouring parts of a whole, few enough to be the argument of one kernel.
struct PartGroup {
  static constexpr int kCapacity = 128;

  std::byte* whole;  // Where the first of them starts in row 0.
  int64_t row_bytes;
  int64_t count;
  std::byte* parts[kCapacity];
  int64_t offsets[kCapacity + 1];  // In bytes, within a row.
};

template <class T>
absl::Status InterleaveInUnits(const PartGroup& group, int64_t rows, bool joins,
                               cuda::Context& gpu) {
  const int64_t per_row = group.offsets[group.count] / sizeof(T);
  return gpu.ForEach(rows * per_row, [=] __device__(int64_t i) {
    const auto [row, unit] = cuda::Divide(i, per_row);
    const int64_t offset = unit * sizeof(T);
    int part = 0;
    for (int end = group.count; end - part > 1;) {
      const int middle = (part + end) / 2;
      (group.offsets[middle] <= offset ? part : end) = middle;
    }
    const int64_t start = group.offsets[part];
    const int64_t width = group.offsets[part + 1] - start;
    T& joined = *reinterpret_cast<T*>(group.whole + row * group.row_bytes + offset);
    T& apart = *reinterpret_cast<T*>(group.parts[part] + row * width + offset - start);
    (joins ? joined : apart) = joins ? apart : joined;
  });
}

// The bytes travel as the kernel's argument, so they need no pinned buffer.
absl::Status PutAsArgument(std::byte* to, const void* bytes, size_t size, cuda::Context& gpu) {
  std::array<std::byte, Copier::kMaxPutBytes> chunk = {};
  std::memcpy(chunk.data(), bytes, size);
  return gpu.ForEach(size, [=] __device__(int64_t i) { to[i] = chunk[i]; });
}

class GpuCopier final : public Copier {
 public:
  explicit GpuCopier(cuda::Context& gpu) : gpu_(gpu) {}

  absl::Status Copy(const StridedView& to, const StridedView& from) override {
    StridedCopy copy(to, from);
    if (copy.rank == 0) return gpu_.Copy(copy.to, copy.from, copy.run);
    const int axis = copy.run == 4 && to.element_size == 4 ? copy.TransposedAxis() : -1;
    const int64_t across = axis >= 0 ? copy.axes[axis].size : 0;
    const int64_t down = copy.axes[copy.rank - 1].size;
    if (std::min(across, down) < kTileSide / 4) {
      return VisitWidest(AlignmentBits(copy),
                         [&](auto unit) { return CopyInUnits<decltype(unit)>(copy, gpu_); });
    }
    copy.MoveInwards(axis);
    const int64_t tiles_across = cuda::DivideUp(across, kTileSide);
    const int64_t tiles_down = cuda::DivideUp(down, kTileSide);
    const int64_t tiles = copy.runs() / (across * down) * tiles_across * tiles_down;
    const cuda::Grid grid = {gpu_.BlocksFor(tiles, 1), cuda::kBlockThreads,
                             kTileSide * kTilePitch * sizeof(uint32_t)};
    return gpu_.Launch(TransposeTiles, grid, copy, tiles_across, tiles_down, tiles);
  }

  absl::Status Add(const StridedView& to, const StridedView& from) override {
    const StridedCopy copy(to, from);
    return to.element_size == 4 ? AddWithRepeats<float>(copy, gpu_)
                                : AddWithRepeats<double>(copy, gpu_);
  }

  absl::Status Fill(const StridedView& to, const void* element) override {
    uint64_t pattern = 0;
    for (size_t at = 0; at < sizeof pattern; at += to.element_size) {
      std::memcpy(reinterpret_cast<std::byte*>(&pattern) + at, element, to.element_size);
    }
    const StridedCopy copy(to, to);
    return VisitWidest(AlignmentBits(copy),
                       [&](auto unit) { return FillInUnits<decltype(unit)>(copy, pattern, gpu_); });
  }

  absl::Status Put(void* to, const void* bytes, size_t size) override {
    return PutAsArgument(static_cast<std::byte*>(to), bytes, size, gpu_);
  }

  absl::Status Interleave(Direction direction, InputList parts, const Operand& whole,
                          int64_t rows) override {
    if (whole.numel() == 0) return absl::OkStatus();
    auto* start = static_cast<std::byte*>(whole.data);
    while (!parts.empty()) {
      PartGroup group = {start, static_cast<int64_t>(whole.byte_size()) / rows, 0, {}, {}};
      uint64_t bits = reinterpret_cast<uintptr_t>(start) | group.row_bytes;
      for (; !parts.empty() && group.count < PartGroup::kCapacity; parts.remove_prefix(1)) {
        const int64_t width = parts.front()->byte_size() / rows;
        if (width == 0) continue;
        group.parts[group.count++] = static_cast<std::byte*>(parts.front()->data);
        group.offsets[group.count] = group.offsets[group.count - 1] + width;
        bits |= reinterpret_cast<uintptr_t>(parts.front()->data) | width;
      }
      LODE_RETURN_IF_ERROR(VisitWidest(bits, [&](auto unit) {
        return InterleaveInUnits<decltype(unit)>(group, rows, direction == Direction::kJoin, gpu_);
      }));
      start += group.offsets[group.count];
    }
    return absl::OkStatus();
  }

 private:
  cuda::Context& gpu_;
};

}  // namespace

absl::Status WithGpuCopier(cuda::Context& gpu, absl::FunctionRef<absl::Status(Copier&)> run) {
  GpuCopier copier(gpu);
  return run(copier);
}

}  // namespace lode::kernels
