#include <algorithm>

#include "framework/base/parallel.h"
#include "ops/elementwise/kernels/broadcast.h"
#include "ops/linalg/kernels/attention_head.h"
#include "ops/linalg/kernels/matmul.h"
#include "ops/simd/matmul/gemm.h"

namespace lode::kernels {
namespace {

class Attention {
 public:
  static constexpr int64_t kBlockQueries = AttentionHead::kBlockQueries;
  using Workspace = AttentionHead::Workspace;

  explicit Attention(const AttentionArgs& op)
      : op_(op),
        query_(op.query.shape, op.attrs.query_order),
        key_(op.key.shape, op.attrs.key_order),
        value_(op.value.shape, op.attrs.value_order),
        mask_(op.mask != nullptr ? op.mask->shape : Shape()),
        out_(Matrices::BeforeReordering(op.out.shape, op.attrs.out_order)),
        queries_(out_.Size(1)),
        depth_(query_.Size(0)),
        keys_(value_.Size(1)),
        width_(out_.Size(0)),
        blocks_per_head_((queries_ + kBlockQueries - 1) / kBlockQueries) {}

  int64_t blocks() const { return op_.out.numel() / (queries_ * width_) * blocks_per_head_; }
  int64_t cost() const { return op_.out.numel() / width_ * keys_ * (depth_ + width_ + 16) / 4; }

  Workspace TakeWorkspace() const { return Head(0).TakeWorkspace(op_.scratch); }

  void Run(int64_t begin, int64_t end, const Workspace& work) const {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t index = block / blocks_per_head_;
      const int64_t first = block % blocks_per_head_ * kBlockQueries;
      const AttentionHead head = Head(index);
      if (block == begin || first == 0) head.Pack(work);
      head.Attend(first, work, [&](float* scores, int64_t rows) {
        if (op_.mask == nullptr) return;
        const simd::MatrixView mask = ViewOf(*op_.mask, mask_, index, first);
        simd::CombineRows(simd::Arithmetic::kAdd, {scores, false, keys_},
                          {mask.data, mask_.Size(0) == 1, mask.row_stride}, scores, rows, keys_);
      });
    }
  }

 private:
  int64_t Offset(const Matrices& matrices, int64_t head, int64_t row) const {
    int64_t offset = row * matrices.BroadcastStride(1);
    for (int back = 2; head > 0; head /= out_.Size(back++)) {
      offset += head % out_.Size(back) * matrices.BroadcastStride(back);
    }
    return offset;
  }

  // The mask may broadcast a lone query or key, which a stride of zero repeats.
  simd::MatrixView ViewOf(const Operand& tensor, const Matrices& matrices, int64_t head,
                          int64_t row = 0) const {
    return {tensor.as<float>() + Offset(matrices, head, row), matrices.BroadcastStride(1),
            matrices.BroadcastStride(0)};
  }

  AttentionHead Head(int64_t index) const {
    return {queries_,
            keys_,
            depth_,
            width_,
            op_.attrs.scale,
            op_.attrs.out_scale,
            ViewOf(op_.query, query_, index),
            ViewOf(op_.key, key_, index),
            ViewOf(op_.value, value_, index),
            op_.out.as<float>() + Offset(out_, index, 0),
            out_.Stride(1)};
  }

  const AttentionArgs& op_;
  const Matrices query_;
  const Matrices key_;  // With one key in each column.
  const Matrices value_;
  const Matrices mask_;
  const Matrices out_;
  const int64_t queries_;
  const int64_t depth_;
  const int64_t keys_;
  const int64_t width_;
  const int64_t blocks_per_head_;
};

}  // namespace

absl::Status Infer(const AttentionArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Shape query, ReorderedMatrices(op.query.shape, op.attrs.query_order));
  LODE_ASSIGN_OR_RETURN(const Shape key, ReorderedMatrices(op.key.shape, op.attrs.key_order));
  LODE_ASSIGN_OR_RETURN(const Shape value, ReorderedMatrices(op.value.shape, op.attrs.value_order));
  Operand scores;
  LODE_RETURN_IF_ERROR(InferMatmul({.shape = query}, key, {}, scores));
  if (op.mask != nullptr) {
    LODE_RETURN_IF_ERROR(InferBroadcast(Shape(scores.shape), op.mask->shape, -1, scores.shape));
  }
  LODE_RETURN_IF_ERROR(InferMatmul(scores, value, {}, op.out));
  LODE_ASSIGN_OR_RETURN(op.out.shape, ReorderedMatrices(op.out.shape, op.attrs.out_order));
  return absl::OkStatus();
}

absl::Status RunCpu(const AttentionArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  const Attention attention(op);
  const int64_t blocks = attention.blocks();
  const int64_t tasks = std::min<int64_t>(TasksFor(attention.cost()), blocks);
  auto* workspaces = op.scratch.Take<Attention::Workspace>(tasks);
  std::generate_n(workspaces, tasks, [&] { return attention.TakeWorkspace(); });
  ParallelFor(tasks, [&](int64_t task) {
    attention.Run(blocks * task / tasks, blocks * (task + 1) / tasks, workspaces[task]);
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
