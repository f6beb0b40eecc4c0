// linear_chain_crf and its gradients, by the forward-backward algorithm on logarithms. Scores are
// kept in double, because the loss is a small difference of large sums. Exponentials need only
// float, as they are taken of differences from the largest score.
#include "ops/sequence/kernels/crf_paths.h"

#include "ops/elementwise/kernels/optional.h"
#include "ops/indexing/cuda/indices.h"
#include "ops/reduce/cuda/partial_sums.h"
#include "ops/sequence/args.h"
#include "ops/sequence/cuda/lengths.h"

namespace lode::kernels {
namespace {

struct TagLattice {
  template <class Args>
  static TagLattice Of(const Args& op) {
    return {Sequences::Of(op.emission, op.length, Side::kDevice),
            RowsWithPadding(op.emission, op.length),
            op.emission.shape.back(),
            op.emission.template as<float>(),
            op.transition.template as<float>(),
            Indices::Of(op.label)};
  }

  __device__ const float* starts() const { return transition; }
  __device__ const float* ends() const { return transition + tags; }
  __device__ const float* moves() const { return transition + 2 * tags; }  // [from, to].

  Sequences sequences;
  int64_t rows;
  int64_t tags;
  const float* emission;
  const float* transition;
  Indices labels;
};

// For each row and tag, the log of the summed weights of the paths between there and one end of
// the sequence. Both directions count the row's own emission.
struct PathScores {
  double* forward;
  double* backward;         // Null if only the loss is wanted.
  const float* moves_back;  // [to, from], for `backward`.
  double* totals;           // Over all the paths of each sequence.
};

// Of scores[i] + moves[i * stride], for each tag i.
__device__ double LogSumOfMoves(const double* scores, const float* moves, int64_t stride,
                                int64_t tags) {
  double best = -INFINITY;
  for (int64_t i = 0; i < tags; ++i) best = std::fmax(best, scores[i] + moves[i * stride]);
  float sum = 0;
  for (int64_t i = 0; i < tags; ++i) {
    const double score = scores[i] + moves[i * stride];
    sum += score == best ? 1 : std::exp(static_cast<float>(score - best));  // Even if infinite.
  }
  return best + std::log(sum);
}

// A block for each direction of each sequence, and a thread for each tag.
__global__ void ScorePathsKernel(TagLattice lattice, PathScores paths) {
  const auto [back, s] = cuda::Divide(blockIdx.x, lattice.sequences.count);
  const int64_t tags = lattice.tags;
  const int64_t length = lattice.sequences.Length(s);
  const float* first_moves = back != 0 ? lattice.ends() : lattice.starts();
  const float* moves = back != 0 ? paths.moves_back : lattice.moves();
  const double* before = nullptr;
  for (int64_t step = 0; step < length; ++step) {
    const int64_t row = lattice.sequences.Row(s, back != 0 ? length - 1 - step : step);
    double* scores = (back != 0 ? paths.backward : paths.forward) + row * tags;
    for (int64_t tag = threadIdx.x; tag < tags; tag += blockDim.x) {
      scores[tag] = lattice.emission[row * tags + tag] +
                    (step == 0 ? first_moves[tag] : LogSumOfMoves(before, moves + tag, tags, tags));
    }
    before = scores;
    __syncthreads();
  }
  if (back != 0 || threadIdx.x != 0) return;
  paths.totals[s] = length > 0 ? LogSumOfMoves(before, lattice.ends(), 1, tags) : 0;
}

absl::StatusOr<PathScores> ScorePaths(const TagLattice& lattice, bool both_ways, Scratch& scratch,
                                      cuda::Context& gpu) {
  LODE_RETURN_IF_ERROR(ReportBadLengths(lattice.sequences, gpu));
  const int64_t tags = lattice.tags;
  const int64_t count = lattice.sequences.count;
  PathScores paths = {scratch.Take<double>(lattice.rows * tags), nullptr, nullptr,
                      scratch.Take<double>(count)};
  if (both_ways) {
    auto* transposed = scratch.Take<float>(tags * tags);
    LODE_RETURN_IF_ERROR(gpu.ForEach(tags * tags, [=] __device__(int64_t i) {
      const auto [to, from] = cuda::Divide(i, tags);
      transposed[i] = lattice.moves()[from * tags + to];
    }));
    paths.backward = scratch.Take<double>(lattice.rows * tags);
    paths.moves_back = transposed;
  }
  const auto threads = static_cast<int>(std::min<int64_t>(tags, cuda::kBlockThreads));
  LODE_RETURN_IF_ERROR(
      gpu.Launch(ScorePathsKernel, {both_ways ? 2 * count : count, threads}, lattice, paths));
  return paths;
}

// What the gradients need to know of a row.
struct CrfRow {
  // The gradient of a score is how likely paths are to use it, less one where the labels do.
  __device__ float Gradient(double score_of_users, bool labelled) const {
    const double excess = score_of_users - total;  // Only rounding can make it positive.
    return weight * (std::exp(static_cast<float>(excess > 0 ? 0 : excess)) - (labelled ? 1 : 0));
  }

  double total;  // Of its sequence.
  int64_t label;
  float weight;  // The gradient of its sequence's loss.
  bool real;     // Not padding.
  bool first;
  bool last;
};

struct CrfGradients {
  __device__ float OfEmission(int64_t row, int64_t tag) const {
    const int64_t at = row * lattice.tags + tag;
    const double own = lattice.emission[at];  // Which both directions count.
    const double through = own == -INFINITY ? own : paths.forward[at] + (paths.backward[at] - own);
    return rows[row].Gradient(through, rows[row].label == tag);
  }

  // One row's term for the element [line, tag] of Transition.
  __device__ float OfTransition(int64_t row, int64_t line, int64_t tag) const {
    const CrfRow& here = rows[row];
    if (!here.real) return 0;
    if (line < 2) return (line == 0 ? here.first : here.last) ? OfEmission(row, tag) : 0;
    if (here.last) return 0;
    const int64_t tags = lattice.tags;
    const int64_t from = line - 2;
    return here.Gradient(paths.forward[row * tags + from] + lattice.moves()[from * tags + tag] +
                             paths.backward[(row + 1) * tags + tag],
                         here.label == from && rows[row + 1].label == tag);
  }

  TagLattice lattice;
  PathScores paths;
  const CrfRow* rows;
};

}  // namespace

absl::Status RunCuda(const LinearChainCrfArgs& op, cuda::Context& gpu) {
  const TagLattice lattice = TagLattice::Of(op);
  LODE_ASSIGN_OR_RETURN(const PathScores paths,
                        ScorePaths(lattice, /*both_ways=*/false, op.scratch, gpu));
  auto* losses = op.log_likelihood.as<float>();
  const cuda::FaultReporter faults = gpu.Faults(LabelOutsideTags);
  return gpu.ForEachByWarp(lattice.sequences.count, [=] __device__(int64_t s, int lane) {
    const int64_t tags = lattice.tags;
    const int64_t length = lattice.sequences.Length(s);
    double labelled = 0;
    for (int64_t step = lane; step < length; step += cuda::kWarpSize) {
      const int64_t row = lattice.sequences.Row(s, step);
      const int64_t tag = lattice.labels[row];
      const int64_t from = step > 0 ? lattice.labels[row - 1] : 0;
      if (!faults.InRange(tag, row, tags) || from < 0 || from >= tags) continue;
      labelled += lattice.emission[row * tags + tag];
      labelled += step > 0 ? lattice.moves()[from * tags + tag] : lattice.starts()[tag];
      if (step + 1 == length) labelled += lattice.ends()[tag];
    }
    labelled = cuda::WarpSum(labelled);
    if (lane == 0) losses[s] = static_cast<float>(paths.totals[s] - labelled);
  });
}

absl::Status RunCuda(const LinearChainCrfBackwardArgs& op, cuda::Context& gpu) {
  const TagLattice lattice = TagLattice::Of(op);
  LODE_ASSIGN_OR_RETURN(const PathScores paths,
                        ScorePaths(lattice, /*both_ways=*/true, op.scratch, gpu));
  auto* rows = op.scratch.Take<CrfRow>(lattice.rows);
  const auto* weights = op.d_log_likelihood.as<float>();
  const cuda::FaultReporter faults = gpu.Faults(LabelOutsideTags);
  LODE_RETURN_IF_ERROR(gpu.ForEach(lattice.rows, [=] __device__(int64_t row) {
    const auto [s, step] = SequenceStep(lattice.sequences, row);
    const int64_t length = lattice.sequences.Length(s);
    const int64_t label = lattice.labels[row];
    const bool real = step < length && faults.InRange(label, row, lattice.tags);
    rows[row] = {paths.totals[s], label, weights[s], real, step == 0, step + 1 == length};
  }));

  const CrfGradients gradients = {lattice, paths, rows};
  const int64_t tags = lattice.tags;
  auto* d_emission = ElementsOrNull<float>(op.d_emission);
  LODE_RETURN_IF_ERROR(
      gpu.ForEach(d_emission != nullptr ? lattice.rows * tags : 0, [=] __device__(int64_t i) {
        const auto [row, tag] = cuda::Divide(i, tags);
        d_emission[i] = rows[row].real ? gradients.OfEmission(row, tag) : 0;
      }));
  if (op.d_transition == nullptr) return absl::OkStatus();
  const auto add = [=] __device__(int64_t index, int64_t first, int64_t step, float* sum) {
    const auto [line, tag] = cuda::Divide(index, tags);
    for (int64_t row = first; row < gradients.lattice.rows; row += step) {
      *sum += gradients.OfTransition(row, line, tag);
    }
  };
  return SumInParts({op.transition.numel(), lattice.rows}, add, op.d_transition->as<float>(),
                    op.scratch, gpu);
}

}  // namespace lode::kernels
