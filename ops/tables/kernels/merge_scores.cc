// What a step has to say of each distinct key: its gradient, and its score towards admission.
#include <algorithm>
#include <cmath>
#include <cstddef>

#include "ops/nn/kernels/embedding.h"
#include "ops/optimizer/kernels/row_numbers.h"
#include "ops/tables/args.h"
#include "ops/tables/kernels/admission.h"

namespace lode::kernels {
namespace {

absl::Status CheckScores(InputList ids, InputList scores) {
  LODE_REQUIRE(scores.size() == ids.size(), "there are ", ids.size(), " tensors of ids and ",
               scores.size(), " of scores, but each lookup needs one of each");
  for (size_t i = 0; i < ids.size(); ++i) {
    LODE_RETURN_IF_ERROR(CheckShape("Scores", *scores[i], {ids[i]->numel()}));
  }
  return absl::OkStatus();
}

// Where an example starts among the rows of `ids`.
int64_t FirstRowOfExample(const Operand& ids, int64_t example) {
  for (int level = 0; level < ids.lod.levels(); ++level) example = ids.lod[level][example];
  return example;
}

}  // namespace

absl::Status Infer(const KeyedScoresArgs& op) {
  op.out.dtype = DType::kFloat32;
  op.out.shape = {op.ids.numel()};
  if (op.weights == nullptr || !op.ids.lod.known()) return absl::OkStatus();
  LODE_REQUIRE(op.ids.rank() > 0, "the ids need an axis of examples, to go with shows and clicks");
  const int64_t examples = op.ids.lod.empty() ? op.ids.rows() : std::ssize(op.ids.lod[0]) - 1;
  LODE_REQUIRE(Compatible(op.weights->numel(), examples), "the ids are of ", examples,
               " examples, but there are ", op.weights->numel(),
               " shows and clicks; give one of each for each example");
  return absl::OkStatus();
}

absl::Status RunCpu(const KeyedScoresArgs& op) {
  auto* scores = op.out.as<float>();
  if (op.weights == nullptr) std::fill_n(scores, op.out.numel(), 1.0F);
  for (int64_t i = 0; op.weights != nullptr && i < op.weights->numel(); ++i) {
    LODE_REQUIRE(std::isfinite(op.weights->as<float>()[i]), "the show or the click of example ", i,
                 " is not a finite number");
    std::fill(scores + FirstRowOfExample(op.ids, i) * IdsPerRow(op.ids),
              scores + FirstRowOfExample(op.ids, i + 1) * IdsPerRow(op.ids),
              op.weights->as<float>()[i]);
  }
  return absl::OkStatus();
}

absl::Status Infer(const KeyedRouteScoresArgs& op) {
  op.out.dtype = DType::kFloat32;
  op.out.shape = {op.distinct.numel()};
  return CheckScores(op.positions, op.scores);
}

absl::Status RunCpu(const KeyedRouteScoresArgs& op) {
  auto* sums = op.out.as<float>();
  std::fill_n(sums, op.out.numel(), 0.0F);
  for (size_t i = 0; i < op.positions.size(); ++i) {
    for (int64_t k = 0, count = op.positions[i]->numel(); k < count; ++k) {
      const int64_t position = op.positions[i]->as<int64_t>()[k];
      LODE_REQUIRE(position < op.out.rows(), "position ", position, " is outside the ",
                   op.out.rows(), " distinct ids");
      if (position >= 0) sums[position] += op.scores[i]->as<float>()[k];
    }
  }
  return absl::OkStatus();
}

absl::Status Infer(const KeyedMergeArgs& op) {
  LODE_RETURN_IF_ERROR(CheckLookupGradients(op.w, op.ids, op.grad, op.attrs.padding_idx));
  if (!op.scores.empty()) LODE_RETURN_IF_ERROR(CheckScores(op.ids, op.scores));
  LODE_REQUIRE(op.rows.size() == op.ids.size(), "each tensor of ids needs one of Rows");
  for (size_t i = 0; i < op.ids.size(); ++i) {
    LODE_RETURN_IF_ERROR(CheckShape("Rows", *op.rows[i], op.ids[i]->shape));
  }
  int64_t most = 0;
  for (const Operand* ids : op.ids) most = AddSizes(most, ids->numel());
  op.keys.dtype = op.count.dtype = op.found.dtype = DType::kInt64;
  op.keys.shape = op.found.shape = {most};
  op.values.shape = {most, op.w.shape[1]};
  op.count.shape = {1};
  if (op.totals != nullptr) op.totals->shape = {most};
  return absl::OkStatus();
}

absl::Status RunCpu(const KeyedMergeArgs& op) {
  const int64_t most = op.keys.rows();
  std::fill_n(op.values.as<std::byte>(), op.values.byte_size(), std::byte{0});
  if (op.totals != nullptr) std::fill_n(op.totals->as<float>(), most, 0.0F);
  RowNumbers numbers(op.keys.as<int64_t>(), most, op.scratch);
  auto* rows = op.scratch.Take<int64_t>(most);
  auto* found = op.found.as<int64_t>();
  for (size_t i = 0; i < op.ids.size(); ++i) {
    const int64_t count = op.ids[i]->numel();
    const int64_t padding = op.attrs.padding_idx[i];
    VisitIndex(op.ids[i]->dtype, [&]<class T>(T) {
      const T* ids = op.ids[i]->as<T>();
      const auto* in_table = op.rows[i]->as<int64_t>();
      for (int64_t k = 0; k < count; ++k) {
        rows[k] = IsPaddingId(ids[k], padding) ? -1 : numbers.Of(ids[k]);
        if (rows[k] >= 0) found[rows[k]] = in_table[k];
      }
    });
    AddToRows(*op.grad[i], absl::MakeSpan(rows, count), op.values, /*tuned=*/true);
    for (int64_t k = 0; op.totals != nullptr && !op.scores.empty() && k < count; ++k) {
      if (rows[k] >= 0) op.totals->as<float>()[rows[k]] += op.scores[i]->as<float>()[k];
    }
  }
  *op.count.as<int64_t>() = numbers.count();
  std::fill(op.keys.as<int64_t>() + numbers.count(), op.keys.as<int64_t>() + most, 0);
  std::fill(found + numbers.count(), found + most, -1);
  return absl::OkStatus();
}

}  // namespace lode::kernels
