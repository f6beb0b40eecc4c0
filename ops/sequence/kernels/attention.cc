#include "ops/sequence/kernels/attention.h"

#include <algorithm>

#include "framework/base/parallel.h"
#include "ops/elementwise/kernels/one_number.h"
#include "ops/sequence/kernels/plain_or_tuned.h"

namespace lode::kernels {
namespace {

// Only so many queries have their weights at a time, so memory grows with the length of a sequence
// and not with its square.
constexpr int64_t kBlockQueries = 96;

// Some consecutive queries of one head of one sequence.
struct QueryBlock {
  int64_t s;
  int64_t head;
  int64_t first;
  int64_t queries;
  int64_t keys;  // That the last of them sees.
};

template <class T>
class AttentionKernel {
 public:
  AttentionKernel(KernelPath path, const AttendingSequences& sequences, const Operand& query,
                  const Operand& key, const Operand& value)
      : path_(path), at_(sequences), query_(query), key_(key), value_(value) {}

  void Forward(Operand& out, Scratch& scratch) const {
    ForEachBlock(/*matrices=*/1, scratch, [&](const QueryBlock& block, T* weights) {
      Weigh(block, weights);
      Drop(block, weights);
      MultiplyStrided<T>(path_, {block.queries, block.keys, at_.width}, {weights, block.keys},
                         ByKey(value_.as<const T>(), block, at_.width),
                         ByQuery(out.as<T>(), block, at_.width));
    });
  }

  // Adds to the three gradients.
  void Backward(const T* d_out, T* d_query, T* d_key, T* d_value, Scratch& scratch) const {
    ForEachBlock(/*matrices=*/2, scratch, [&](const QueryBlock& block, T* weights) {
      const auto [s, head, first, queries, keys] = block;
      T* d_scores = weights + queries * keys;
      const StridedMatrix<const T> d_mixed = ByQuery(d_out, block, at_.width);
      Weigh(block, weights);
      MultiplyStrided<T>(path_, {queries, at_.width, keys}, d_mixed,
                         ByKey(value_.as<const T>(), block, at_.width).Transposed(),
                         {d_scores, keys});
      Drop(block, d_scores);
      for (int64_t row = 0; row < queries; ++row)
        ThroughSoftmax(weights + row * keys, d_scores + row * keys, keys);
      Drop(block, weights);
      MultiplyStrided<T>(path_, {keys, queries, at_.width}, {weights, 1, keys}, d_mixed,
                         ByKey(d_value, block, at_.width), /*accumulate=*/true);
      MultiplyStrided<T>(path_, {queries, keys, at_.depth}, {d_scores, keys},
                         ByKey(key_.as<const T>(), block, at_.depth),
                         ByQuery(d_query, block, at_.depth));
      MultiplyStrided<T>(path_, {keys, queries, at_.depth}, {d_scores, 1, keys},
                         ByQuery(query_.as<const T>(), block, at_.depth),
                         ByKey(d_key, block, at_.depth), /*accumulate=*/true);
    });
  }

 private:
  // One task has all the blocks of a head, so sums over them have a fixed order.
  void ForEachBlock(int matrices, Scratch& scratch,
                    absl::FunctionRef<void(const QueryBlock&, T*)> visit) const {
    const int64_t longest = LongestSequence(key_.lod);
    const int64_t heads = at_.queries.count * at_.heads;
    const int64_t tasks = std::min<int64_t>(TasksFor(query_.numel() * longest), heads);
    const int64_t room = matrices * std::min(kBlockQueries, LongestSequence(query_.lod)) * longest;
    T* memory = scratch.Take<T>(tasks * room);
    ParallelFor(tasks, [&](int64_t task) {
      for (int64_t i = task; i < heads; i += tasks) {
        const int64_t s = i / at_.heads;
        for (int64_t first = 0; first < at_.queries.Length(s); first += kBlockQueries) {
          const int64_t queries = std::min(kBlockQueries, at_.queries.Length(s) - first);
          visit({s, i % at_.heads, first, queries, at_.VisibleKeys(s, first + queries - 1)},
                memory + task * room);
        }
      }
    });
  }

  template <class U>
  StridedMatrix<U> ByQuery(U* data, const QueryBlock& block, int64_t size) const {
    const int64_t row = at_.queries.Row(block.s, block.first);
    return {data + (row * at_.heads + block.head) * size, at_.heads * size};
  }

  template <class U>
  StridedMatrix<U> ByKey(U* data, const QueryBlock& block, int64_t size) const {
    return {data + (at_.keys.Row(block.s, 0) * at_.heads + block.head) * size, at_.heads * size};
  }

  // The softmax of the block's scores, with zeros for the keys that a query does not see.
  void Weigh(const QueryBlock& block, T* weights) const {
    MultiplyStrided<T>(path_, {block.queries, at_.depth, block.keys},
                       ByQuery(query_.as<const T>(), block, at_.depth),
                       ByKey(key_.as<const T>(), block, at_.depth).Transposed(),
                       {weights, block.keys});
    const T scale = at_.scale;
    for (int64_t i = 0; i < block.queries * block.keys; ++i) weights[i] *= scale;
    if (!at_.causal) return Softmax(weights, block.queries, block.keys);
    for (int64_t row = 0; row < block.queries; ++row, weights += block.keys) {
      const int64_t visible = at_.VisibleKeys(block.s, block.first + row);
      Softmax(weights, 1, visible);
      std::fill(weights + visible, weights + block.keys, 0);
    }
  }

  void Softmax(T* scores, int64_t rows, int64_t columns) const {
    if (columns == 0) return;
    if constexpr (std::is_same_v<T, float>) {
      if (path_ == KernelPath::kTuned) return simd::Softmax(scores, scores, rows, columns);
    }
    for (T* row = scores; row < scores + rows * columns; row += columns) {
      const T highest = *std::max_element(row, row + columns);
      double sum = 0;
      for (int64_t k = 0; k < columns; ++k) sum += row[k] = std::exp(row[k] - highest);
      for (int64_t k = 0; k < columns; ++k) row[k] /= sum;
    }
  }

  // Turns the gradient of one query's weights into that of its unscaled scores.
  void ThroughSoftmax(const T* weights, T* gradient, int64_t keys) const {
    double sum = 0;
    for (int64_t k = 0; k < keys; ++k) sum += weights[k] * gradient[k];
    const T mean = sum;
    const T scale = at_.scale;
    for (int64_t k = 0; k < keys; ++k) gradient[k] = weights[k] * (gradient[k] - mean) * scale;
  }

  void Drop(const QueryBlock& block, T* matrix) const {
    if (at_.dropped == 0) return;
    const int64_t first = at_.queries.Row(block.s, block.first);
    for (int64_t row = 0; row < block.queries; ++row) {
      for (int64_t k = 0; k < block.keys; ++k)
        matrix[row * block.keys + k] *= at_.DropoutFactor(first + row, block.head, k);
    }
  }

  const KernelPath path_;
  const AttendingSequences at_;
  const Operand& query_;
  const Operand& key_;
  const Operand& value_;
};

absl::Status RunOn(KernelPath path, const SequenceAttentionArgs& op) {
  LODE_ASSIGN_OR_RETURN(const auto sequences, AttendingSequences::Of(op, Side::kHost));
  if (op.out.numel() == 0) return absl::OkStatus();
  VisitFloat(op.query.dtype, [&]<class T>(T) {
    AttentionKernel<T>(path, sequences, op.query, op.key, op.value).Forward(op.out, op.scratch);
  });
  return absl::OkStatus();
}

absl::Status RunOn(KernelPath path, const SequenceAttentionBackwardArgs& op) {
  LODE_ASSIGN_OR_RETURN(const auto sequences, AttendingSequences::Of(op, Side::kHost));
  VisitFloat(op.query.dtype, [&]<class T>(T) {
    T* d_query = ClearedGradient<T>(op.query, op.d_query, op.scratch);
    T* d_key = ClearedGradient<T>(op.key, op.d_key, op.scratch);
    T* d_value = ClearedGradient<T>(op.value, op.d_value, op.scratch);
    if (op.d_out.numel() == 0) return;
    AttentionKernel<T>(path, sequences, op.query, op.key, op.value)
        .Backward(op.d_out.as<T>(), d_query, d_key, d_value, op.scratch);
  });
  return absl::OkStatus();
}

}  // namespace

absl::Status Infer(const SequenceAttentionArgs& op) {
  LODE_RETURN_IF_ERROR(CheckShape("Query", op.query, {kUnknown, kUnknown}));
  LODE_RETURN_IF_ERROR(CheckShape("Key", op.key, {kUnknown, op.query.shape[1]}));
  LODE_RETURN_IF_ERROR(CheckShape("Value", op.value, {op.key.rows(), kUnknown}));
  const int64_t heads = op.attrs.heads;
  for (const int64_t columns : {op.query.shape[1], op.value.shape[1]}) {
    LODE_REQUIRE(heads > 0 && (!Known(columns) || (columns > 0 && columns % heads == 0)),
                 "heads is ", heads, ", but must divide the inputs' ", columns, " columns");
  }
  LODE_REQUIRE(op.attrs.dropout_prob >= 0 && op.attrs.dropout_prob <= 1, "dropout_prob is ",
               op.attrs.dropout_prob, ", but must be from 0 to 1");
  LODE_REQUIRE(Compatible(op.query.lod.sequences(), op.key.lod.sequences()), "Query has ",
               op.query.lod.sequences(), " sequences and Key has ", op.key.lod.sequences(),
               ", but they must have as many");
  if (op.key.lod.known() && op.value.lod.known()) {
    LODE_REQUIRE(op.key.lod.innermost() == op.value.lod.innermost(),
                 "Key and Value must have the same offsets");
  }
  op.out.ShapeLike(op.query);
  op.out.shape[1] = op.value.shape[1];
  return CheckOneNumber("Seed", op.seed);
}

absl::Status RunCpu(const SequenceAttentionArgs& op) { return RunOn(KernelPath::kPlain, op); }

absl::Status RunTuned(const SequenceAttentionArgs& op) { return RunOn(KernelPath::kTuned, op); }

absl::Status RunCpu(const SequenceAttentionBackwardArgs& op) {
  return RunOn(KernelPath::kPlain, op);
}

absl::Status RunTuned(const SequenceAttentionBackwardArgs& op) {
  return RunOn(KernelPath::kTuned, op);
}

}  // namespace lode::kernels
