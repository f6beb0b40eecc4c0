#include "ops/sequence/kernels/crf.h"

#include "ops/elementwise/cuda/optional.h"
#include "ops/reduce/cuda/partial_sums.h"
#include "ops/sequence/cuda/lengths.h"
#include "ops/sequence/kernels/crf_paths.h"

namespace lode::kernels {
namespace {

// A block for each sequence, so that the sequences spread over the GPU, and a thread for each tag.
__global__ void ViterbiKernel(Viterbi<float> viterbi) {
  const int64_t s = blockIdx.x;
  const int64_t length = viterbi.sequences.Length(s);
  for (int64_t step = 0; step < length; ++step) {
    for (int64_t tag = threadIdx.x; tag < viterbi.tags; tag += blockDim.x) {
      viterbi.Score(s, step, tag);
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) viterbi.TraceBack(s);
}

absl::Status DecodeOnGpu(const Viterbi<float>& viterbi, cuda::Context& gpu) {
  const auto threads = static_cast<int>(std::min<int64_t>(viterbi.tags, cuda::kBlockThreads));
  return gpu.Launch(ViterbiKernel, {viterbi.sequences.count, threads}, viterbi);
}

absl::StatusOr<Operand> SendLengths(const Operand& on_host, Scratch& scratch, cuda::Context& gpu) {
  const auto length = [&](int64_t s) { return on_host.IndexAt(s); };
  Operand lengths = {.dtype = DType::kInt64, .shape = on_host.shape};
  LODE_ASSIGN_OR_RETURN(lengths.data, SendCounts(lengths.numel(), length, scratch, gpu));
  return lengths;
}

}  // namespace

absl::Status RunCuda(const CrfDecodingArgs& op, cuda::Context& gpu) {
  const auto viterbi = Viterbi<float>::Of(op, Side::kDevice);
  LODE_RETURN_IF_ERROR(ReportBadLengths(viterbi.sequences, gpu));
  return DecodeOnGpu(viterbi, gpu);
}

absl::Status RunCuda(const ViterbiDecodeArgs& op, cuda::Context& gpu) {
  LODE_ASSIGN_OR_RETURN(const Operand lengths, SendLengths(op.length, op.scratch, gpu));
  return DecodeOnGpu(Viterbi<float>::Of(op, lengths), gpu);
}

// The best score is the sum of those along the best path.
absl::Status RunCuda(const ViterbiDecodeBackwardArgs& op, cuda::Context& gpu) {
  LODE_ASSIGN_OR_RETURN(const Operand lengths, SendLengths(op.length, op.scratch, gpu));
  const Sequences sequences = Sequences::Of(op.input, &lengths);
  const Sequences path_rows = Sequences::Of(op.path, &lengths);
  const int64_t tags = op.input.shape.back();
  const auto* path = op.path.as<int64_t>();
  const auto* d_scores = op.d_scores.as<float>();
  auto* d_input = ElementsOrNull<float>(op.d_input);
  const cuda::FaultReporter faults = gpu.Faults(PathOutsideTags);
  LODE_RETURN_IF_ERROR(ZeroIfWanted({op.d_input}, gpu));
  LODE_RETURN_IF_ERROR(gpu.ForEach(op.path.numel(), [=] __device__(int64_t row) {
    const auto [s, step] = SequenceStep(path_rows, row);
    if (step >= path_rows.Length(s) || !faults.InRange(path[row], row, tags)) return;
    if (d_input != nullptr) d_input[sequences.Row(s, step) * tags + path[row]] = d_scores[s];
  }));
  if (op.d_transition == nullptr) return absl::OkStatus();
  const bool has_ends = op.attrs.include_bos_eos_tag;
  const auto add = [=] __device__(int64_t index, int64_t first, int64_t step, float* sum) {
    const auto [from, to] = cuda::Divide(index, tags);
    for (int64_t s = first; s < path_rows.count; s += step) {
      const int64_t* best = path + path_rows.Row(s, 0);
      const int64_t length = path_rows.Length(s);
      int64_t uses = 0;
      for (int64_t i = 1; i < length; ++i) uses += best[i - 1] == from && best[i] == to;
      if (has_ends && length > 0) {
        uses += (from == tags - 1 && best[0] == to) + (from == tags - 2 && best[length - 1] == to);
      }
      if (uses > 0) *sum += static_cast<float>(uses) * d_scores[s];
    }
  };
  return SumInParts({tags * tags, sequences.count}, add, op.d_transition->as<float>(), op.scratch,
                    gpu);
}

}  // namespace lode::kernels
