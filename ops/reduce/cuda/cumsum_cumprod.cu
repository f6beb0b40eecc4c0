// A long line is cut into chunks. Their totals are found and scanned, and each chunk is then
// scanned from the total of those before it. Floats are totalled in double, as on the CPU.
#include "ops/reduce/cuda/cumsum_cumprod.h"

namespace lode::kernels {
namespace {

// A chunk has a team: a warp if its elements are adjacent, and otherwise one thread.
template <class T>
struct ChunkScan {
  using Total = Accumulator<T>;

  // Gives each member the join of its value and those of the members before it.
  __device__ Total Through(Total value, int member) const {
    for (int distance = 1; distance < team; distance *= 2) {
      const Total below = __shfl_sync(cuda::kAllLanes, value, (member - distance) & (team - 1));
      if (member >= distance) value = Join(scan.kind, below, value);
    }
    return value;
  }

  // `item` numbers a chunk as `totals` does.
  __device__ void operator()(int64_t item, int member = 0) const {
    const auto [slice, inner] = cuda::Divide(item, split.inner);
    const auto [outer, chunk] = cuda::Divide(slice, chunks);
    const int64_t start = outer * split.size * split.inner + inner;
    const int64_t end = Minimum((chunk + 1) * chunk_size, split.size);
    Total total = out != nullptr && totals != nullptr ? totals[item] : identity;
    for (int64_t i = chunk * chunk_size + member; i - member < end; i += team) {
      const int64_t at = scan.At(split, start, i);
      const Total next = Join(scan.kind, total, Through(i < end ? x[at] : identity, member));
      Total before = total;
      total = next;
      if (team > 1) {
        const Total below = __shfl_sync(cuda::kAllLanes, next, (member - 1) & (team - 1));
        before = member > 0 ? below : before;
        total = __shfl_sync(cuda::kAllLanes, next, team - 1);
      }
      if (out != nullptr && i < end) out[at] = static_cast<T>(scan.exclusive ? before : next);
    }
    if (out == nullptr && member == 0) totals[item] = total;
  }

  Scan scan;
  AxisSplit split;
  Total identity;
  int team;
  int64_t chunk_size;
  int64_t chunks;
  const T* x;
  T* out;         // If null, the totals are written instead of read.
  Total* totals;  // [outer, chunks, inner]. Null if a line is one chunk.
};

template <class T>
absl::Status ScanInChunks(const Scan& scan, const AxisSplit& split, const T* x, T* out,
                          Scratch& scratch, cuda::Context& gpu) {
  using Total = Accumulator<T>;
  constexpr int64_t kStepsInChunk = 32;
  constexpr int64_t kEnoughThreads = 32 << 10;
  const int64_t lines = split.outer * split.inner;
  const int team = split.inner == 1 && split.size > 8 ? cuda::kWarpSize : 1;
  const int64_t chunk_size = lines * team >= kEnoughThreads ? split.size : kStepsInChunk * team;
  const int64_t chunks = cuda::DivideUp(split.size, chunk_size);
  const auto launch = [&](T* to, Total* totals) {
    const ChunkScan<T> body = {
        scan, split, JoinIdentity<Total>(scan.kind), team, chunk_size, chunks, x, to, totals};
    return team == 1 ? gpu.ForEach(lines * chunks, body) : gpu.ForEachByWarp(lines * chunks, body);
  };
  if (chunks == 1) return launch(out, nullptr);
  auto* totals = scratch.Take<Total>(lines * chunks);
  LODE_RETURN_IF_ERROR(launch(nullptr, totals));
  LODE_RETURN_IF_ERROR(ScanInChunks<Total>({scan.kind, /*exclusive=*/true, /*reverse=*/false},
                                           AxisSplit({split.outer, chunks, split.inner}, 1), totals,
                                           totals, scratch, gpu));
  return launch(out, totals);
}

}  // namespace

absl::Status ScanOnGpu(const Scan& scan, const AxisSplit& split, const Operand& x, Operand& out,
                       Scratch& scratch, cuda::Context& gpu) {
  if (x.numel() == 0) return absl::OkStatus();
  return VisitNumber(x.dtype, [&]<class T>(T) {
    return ScanInChunks(scan, split, x.as<T>(), out.as<T>(), scratch, gpu);
  });
}

absl::Status RunCuda(const CumsumArgs& op, cuda::Context& gpu) {
  return ScanOnGpu({ReduceKind::kReduceSum, op.attrs.exclusive, op.attrs.reverse},
                   LinesOf(op.x, op.attrs.axis, op.attrs.flatten), op.x, op.out, op.scratch, gpu);
}

absl::Status RunCuda(const CumsumBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr) return absl::OkStatus();
  return ScanOnGpu({ReduceKind::kReduceSum, op.attrs.exclusive, !op.attrs.reverse},
                   LinesOf(op.x, op.attrs.axis, op.attrs.flatten), op.d_out, *op.d_x, op.scratch,
                   gpu);
}

absl::Status RunCuda(const CumprodArgs& op, cuda::Context& gpu) {
  return ScanOnGpu({ReduceKind::kReduceProd, op.attrs.exclusive, op.attrs.reverse},
                   LinesOf(op.x, op.attrs.dim), op.x, op.out, op.scratch, gpu);
}

absl::Status RunCuda(const CumprodBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr || op.x.numel() == 0) return absl::OkStatus();
  const AxisSplit split = LinesOf(op.x, op.attrs.dim);
  const Scan scan = {ReduceKind::kReduceProd, op.attrs.exclusive, op.attrs.reverse};
  LODE_RETURN_IF_ERROR(ScanOnGpu({scan.kind, /*exclusive=*/true, scan.reverse}, split, op.x,
                                 *op.d_x, op.scratch, gpu));
  const auto* x = op.x.as<float>();
  const auto* d_out = op.d_out.as<float>();
  auto* d_x = op.d_x->as<float>();
  return gpu.ForEach(split.outer * split.inner, [=] __device__(int64_t line) {
    FinishCumprodGradient(scan, split, line, x, d_out, d_x);
  });
}

}  // namespace lode::kernels
