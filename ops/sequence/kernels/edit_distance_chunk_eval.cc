#include <algorithm>
#include <climits>
#include <numeric>
#include <string_view>

#include "ops/sequence/args.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {
namespace {

// Checks a batch that has one id at each step, and returns the number of its sequences.
absl::StatusOr<int64_t> CountIdSequences(const char* slot, const Operand& ids,
                                         const char* lengths_slot, const Operand* lengths) {
  LODE_ASSIGN_OR_RETURN(const int64_t count, CountSequences(slot, ids, lengths_slot, lengths));
  LODE_RETURN_IF_ERROR(CheckOneValueEach(slot, ids, RowsWithPadding(ids, lengths), "step"));
  return count;
}

// A tag is its chunk type times the number of roles, plus its role: to Begin a chunk, be Inside it,
// End it or be a Single one.
std::string_view ChunkRoles(ChunkScheme scheme) {
  constexpr std::string_view kInSchemaOrder[] = {"BI", "IE", "BIES", "I"};
  return kInSchemaOrder[static_cast<int>(scheme)];
}

// Reads the tags of one sequence from first to last.
class ChunkReader {
 public:
  explicit ChunkReader(const ChunkEvalAttrs& attrs) : attrs_(attrs) {}

  // Returns whether a boundary lies before this tag.
  bool Read(int64_t tag) {
    const std::string_view roles = ChunkRoles(attrs_.chunk_scheme);
    const int64_t type = tag / std::ssize(roles);
    const char role = roles[tag % roles.size()];
    const bool boundary = type != type_ || closed_ || role == 'B' || role == 'S';
    type_ = type;
    closed_ = role == 'E' || role == 'S';
    return boundary;
  }

  int64_t type() const { return type_; }
  bool in_counted_chunk() const {
    return type_ != attrs_.num_chunk_types &&
           std::ranges::count(attrs_.excluded_chunk_types, type_) == 0;
  }

 private:
  const ChunkEvalAttrs& attrs_;
  int64_t type_ = -1;
  bool closed_ = false;
};

struct ChunkCounts {
  int64_t inferred = 0;
  int64_t labelled = 0;
  int64_t correct = 0;
};

absl::Status CountChunks(const ChunkEvalArgs& op, int64_t begin, int64_t end, ChunkCounts& counts) {
  const int64_t outside = op.attrs.num_chunk_types * std::ssize(ChunkRoles(op.attrs.chunk_scheme));
  ChunkReader inferred(op.attrs);
  ChunkReader labelled(op.attrs);
  bool matching = false;  // Both are in chunks of one type that began together.
  for (int64_t row = begin; row < end; ++row) {
    for (const int64_t tag : {op.inference.IndexAt(row), op.label.IndexAt(row)}) {
      LODE_REQUIRE(tag >= 0 && tag <= outside, "tag ", tag, " at row ", row, " is outside 0 to ",
                   outside, "; check num_chunk_types and chunk_scheme");
    }
    const bool inferred_starts = inferred.Read(op.inference.IndexAt(row));
    const bool labelled_starts = labelled.Read(op.label.IndexAt(row));
    if (!inferred_starts && !labelled_starts) continue;
    counts.inferred += inferred_starts && inferred.in_counted_chunk();
    counts.labelled += labelled_starts && labelled.in_counted_chunk();
    const bool both_start = inferred_starts && labelled_starts;
    counts.correct += matching && both_start;
    matching = both_start && inferred.type() == labelled.type() && labelled.in_counted_chunk();
  }
  counts.correct += matching;
  return absl::OkStatus();
}

}  // namespace

absl::Status Infer(const EditDistanceArgs& op) {
  LODE_ASSIGN_OR_RETURN(const int64_t hyps,
                        CountIdSequences("Hyps", op.hyps, "HypsLength", op.hyps_length));
  LODE_ASSIGN_OR_RETURN(const int64_t refs,
                        CountIdSequences("Refs", op.refs, "RefsLength", op.refs_length));
  LODE_REQUIRE(Compatible(hyps, refs), "input Hyps has ", hyps, " sequences and Refs has ", refs,
               ", but they are compared in pairs");
  op.out.dtype = DType::kFloat32;
  op.out.shape = {hyps, 1};
  if (op.sequence_num != nullptr) {
    op.sequence_num->dtype = DType::kInt64;
    op.sequence_num->shape = {1};
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const EditDistanceArgs& op) {
  const Sequences hyps = Sequences::Of(op.hyps, op.hyps_length);
  const Sequences refs = Sequences::Of(op.refs, op.refs_length);
  LODE_RETURN_IF_ERROR(hyps.CheckLengths());
  LODE_RETURN_IF_ERROR(refs.CheckLengths());
  // From the hypothesis so far to each prefix of the reference.
  auto* distances = op.scratch.Take<int64_t>(op.refs.numel() + 1);
  for (int64_t s = 0; s < hyps.count; ++s) {
    const int64_t length = refs.Length(s);
    LODE_REQUIRE(length > 0 || !op.attrs.normalized, "reference ", s,
                 " is empty, so its distance cannot be normalized; clear that attribute");
    std::iota(distances, distances + length + 1, int64_t{0});
    for (int64_t i = 0; i < hyps.Length(s); ++i) {
      int64_t diagonal = distances[0]++;
      for (int64_t j = 0; j < length; ++j) {
        const bool differ = op.hyps.IndexAt(hyps.Row(s, i)) != op.refs.IndexAt(refs.Row(s, j));
        const int64_t best = std::min({diagonal + differ, distances[j] + 1, distances[j + 1] + 1});
        diagonal = std::exchange(distances[j + 1], best);
      }
    }
    op.out.as<float>()[s] = static_cast<float>(distances[length]) /
                            static_cast<float>(op.attrs.normalized ? length : 1);
  }
  if (op.sequence_num != nullptr) *op.sequence_num->as<int64_t>() = hyps.count;
  return absl::OkStatus();
}

absl::Status Infer(const ChunkEvalArgs& op) {
  LODE_REQUIRE(op.attrs.num_chunk_types >= 0 && op.attrs.num_chunk_types <= INT_MAX,
               "num_chunk_types is ", op.attrs.num_chunk_types, ", but must be a count");
  LODE_RETURN_IF_ERROR(CountIdSequences("Label", op.label, "SeqLength", op.seq_length).status());
  LODE_RETURN_IF_ERROR(CheckOneValueEach("Inference", op.inference, op.label.numel(), "label"));
  LODE_REQUIRE(op.seq_length != nullptr || Compatible(op.inference.lod, op.label.lod),
               "input Inference has LoD ", op.inference.lod, ", but must have Label's, ",
               op.label.lod);
  for (Operand* ratio : {&op.precision, &op.recall, &op.f1_score}) {
    ratio->dtype = DType::kFloat32;
    ratio->shape = {1};
  }
  for (Operand* count : {&op.num_infer_chunks, &op.num_label_chunks, &op.num_correct_chunks}) {
    count->dtype = DType::kInt64;
    count->shape = {1};
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const ChunkEvalArgs& op) {
  const Sequences sequences = Sequences::Of(op.label, op.seq_length);
  LODE_RETURN_IF_ERROR(sequences.CheckLengths());
  ChunkCounts counts;
  for (int64_t s = 0; s < sequences.count; ++s) {
    LODE_RETURN_IF_ERROR(
        CountChunks(op, sequences.Row(s, 0), sequences.Row(s, sequences.Length(s)), counts));
  }
  const auto correct_share_of = [&](int64_t total) {
    return total > 0 ? static_cast<float>(counts.correct) / static_cast<float>(total) : 0;
  };
  *op.precision.as<float>() = correct_share_of(counts.inferred);
  *op.recall.as<float>() = correct_share_of(counts.labelled);
  *op.f1_score.as<float>() = 2 * correct_share_of(counts.inferred + counts.labelled);
  *op.num_infer_chunks.as<int64_t>() = counts.inferred;
  *op.num_label_chunks.as<int64_t>() = counts.labelled;
  *op.num_correct_chunks.as<int64_t>() = counts.correct;
  return absl::OkStatus();
}

}  // namespace lode::kernels
