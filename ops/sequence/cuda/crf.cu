#include "ops/sequence/kernels/crf.h"

#include "ops/sequence/cuda/lengths.h"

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

}  // namespace

absl::Status RunCuda(const CrfDecodingArgs& op, cuda::Context& gpu) {
  const auto viterbi = Viterbi<float>::Of(op, Side::kDevice);
  LODE_RETURN_IF_ERROR(ReportBadLengths(viterbi.sequences, gpu));
  return DecodeOnGpu(viterbi, gpu);
}

absl::Status RunCuda(const ViterbiDecodeArgs& op, cuda::Context& gpu) {
  const auto length = [&](int64_t s) { return op.length.IndexAt(s); };
  Operand lengths = {.dtype = DType::kInt64, .shape = op.length.shape};
  LODE_ASSIGN_OR_RETURN(lengths.data, SendCounts(lengths.numel(), length, op.scratch, gpu));
  return DecodeOnGpu(Viterbi<float>::Of(op, lengths), gpu);
}

}  // namespace lode::kernels
