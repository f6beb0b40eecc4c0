#include <algorithm>

#include "framework/base/parallel.h"
#include "ops/linalg/args.h"
#include "ops/linalg/kernels/attention_head.h"
#include "ops/linalg/kernels/padded_mask.h"

namespace lode::kernels {
namespace {

class RaggedAttention {
 public:
  struct Workspace {
    AttentionHead::Workspace head;
    float* mask_row;
  };

  explicit RaggedAttention(const AttentionOfRowsArgs& op)
      : op_(op),
        mask_(op.mask),
        query_offsets_(op.query_positions.lod[0]),
        key_offsets_(op.key_positions.lod[0]),
        heads_(op.query.shape[2]) {}

  int64_t texts() const { return std::ssize(key_offsets_) - 1; }
  int64_t heads() const { return texts() * heads_; }

  // Has the most queries and the most keys of any.
  AttentionHead Largest() const {
    AttentionHead largest = Head(0, 0);
    for (int64_t text = 1; text < texts(); ++text) {
      largest.queries = std::max(largest.queries, Head(text, 0).queries);
      largest.keys = std::max(largest.keys, Head(text, 0).keys);
    }
    return largest;
  }

  void Run(int64_t index, const Workspace& work) const {
    const int64_t text = index / heads_;
    const AttentionHead head = Head(text, index % heads_);
    if (head.queries == 0) return;
    head.Pack(work.head);
    const int64_t* queries = op_.query_positions.as<int64_t>() + query_offsets_[text];
    const int64_t* keys = op_.key_positions.as<int64_t>() + key_offsets_[text];
    const int64_t steps = mask_.size(PaddedMask::kKeys);
    // Returns whether there is anything to add, which for real words there seldom is.
    const auto gather = [&](int64_t query) {
      const float* row = mask_.Row(text, index % heads_, queries[query]);
      for (int64_t k = 0; k < head.keys; ++k)
        work.mask_row[k] = row[steps == 1 ? 0 : keys[k] - text * steps];
      return std::any_of(work.mask_row, work.mask_row + head.keys, [](float m) { return m != 0; });
    };
    const auto add = [&](float* scores, int64_t rows) {
      simd::CombineRows(simd::Arithmetic::kAdd, {scores, false, head.keys},
                        {work.mask_row, false, 0}, scores, rows, head.keys);
    };
    const bool same_for_all = mask_.size(PaddedMask::kQueries) == 1;
    const bool adds_to_all = same_for_all && gather(0);
    for (int64_t first = 0; first < head.queries; first += AttentionHead::kBlockQueries) {
      head.Attend(first, work.head, [&](float* scores, int64_t rows) {
        if (adds_to_all) add(scores, rows);
        for (int64_t row = 0; !same_for_all && row < rows; ++row) {
          if (gather(first + row)) add(scores + row * head.keys, 1);
        }
      });
    }
  }

 private:
  AttentionHead Head(int64_t text, int64_t head) const {
    const int64_t depth = op_.query.shape[3];
    const int64_t width = op_.value.shape[3];
    const int64_t query = query_offsets_[text] * heads_ + head;
    const int64_t key = key_offsets_[text] * heads_ + head;
    return {.queries = query_offsets_[text + 1] - query_offsets_[text],
            .keys = key_offsets_[text + 1] - key_offsets_[text],
            .depth = depth,
            .width = width,
            .scale = op_.attrs.scale,
            .out_scale = op_.attrs.out_scale,
            .query = {op_.query.as<float>() + query * depth, heads_ * depth},
            .key = {op_.key.as<float>() + key * depth, 1, heads_ * depth},
            .value = {op_.value.as<float>() + key * width, heads_ * width},
            .out = op_.out.as<float>() + query * width,
            .out_stride = heads_ * width};
  }

  const AttentionOfRowsArgs& op_;
  const PaddedMask mask_;
  const absl::Span<const int64_t> query_offsets_;
  const absl::Span<const int64_t> key_offsets_;
  const int64_t heads_;
};

}  // namespace

absl::Status Infer(const AttentionOfRowsArgs& op) {
  const int64_t heads = PaddedMask(op.mask).size(PaddedMask::kHeads);
  LODE_REQUIRE(heads == 1 || Compatible(heads, op.query.shape[2]), "the mask has shape ",
               op.mask.shape, ", which does not fit ", op.query.shape[2], " heads");
  op.out.shape = op.query.shape.With(3, op.value.shape[3]);
  return absl::OkStatus();
}

absl::Status RunCpu(const AttentionOfRowsArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  const RaggedAttention attention(op);
  const AttentionHead largest = attention.Largest();
  const int64_t tasks =
      std::min<int64_t>(TasksFor(op.out.numel() * largest.keys / 2), attention.heads());
  auto* workspaces = op.scratch.Take<RaggedAttention::Workspace>(tasks);
  for (int64_t i = 0; i < tasks; ++i)
    workspaces[i] = {largest.TakeWorkspace(op.scratch), op.scratch.Take<float>(largest.keys)};
  // Texts differ in length, so each task takes some heads of every one.
  ParallelFor(tasks, [&](int64_t task) {
    for (int64_t head = task; head < attention.heads(); head += tasks)
      attention.Run(head, workspaces[task]);
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
