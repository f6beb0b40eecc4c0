#include "ops/layers/sparse_embedding.h"

#include <vector>

#include <algorithm>
#include <string>
#include <utility>
#include "framework/analysis/dependencies.h"
#include "framework/base/status.h"
#include "framework/builder/block_writer.h"
#include "ops/ops.h"
#include "ops/tables/gradients.h"

namespace lode::nn {
namespace {

absl::Status SetAdmission(const Entry& entry, ops::KeyedLookupOptions& lookup) {
  if (const auto* filter = std::get_if<CountFilterEntry>(&entry)) {
    constexpr int64_t kMostCounted = 1 << 24;  // Counts are kept as floats.
    LODE_REQUIRE(filter->count >= 0 && filter->count <= kMostCounted, "the entry's count is ",
                 filter->count, ", but must be from 0 to ", kMostCounted);
    lookup.min_score = filter->count > 1 ? static_cast<float>(filter->count) : 0;
  } else if (const auto* draw = std::get_if<ProbabilityEntry>(&entry)) {
    LODE_REQUIRE(draw->probability > 0 && draw->probability <= 1, "the entry's probability is ",
                 draw->probability, ", but must be above 0 and at most 1");
    lookup.probability = draw->probability;
  } else if (const auto* score = std::get_if<ShowClickEntry>(&entry)) {
    LODE_REQUIRE(!score->show.empty() && !score->click.empty() && score->threshold >= 0,
                 "the entry needs the names of two variables, and a threshold of at least 0");
    lookup.min_score = score->threshold;
    lookup.show = score->show;
    lookup.click = score->click;
  }
  return absl::OkStatus();
}

absl::StatusOr<Initializer> EmptyTable(const SparseEmbeddingOptions& options, int64_t width) {
  const Shape nominal = {std::max<int64_t>(options.nominal_rows, 1), width};
  Initializer fill = options.weight.initializer.value_or(Initializer::Xavier(nominal));
  if (fill.for_shape) fill = fill.for_shape(nominal);
  LODE_REQUIRE(fill.op_type == "fill_constant" || fill.op_type.ends_with("_random"),
               "its initializer is ", fill.op_type,
               ", which cannot fill rows that are yet to come; use a constant or a random one, and "
               "give known rows to set_rows or WithTableRows");
  fill.attrs["distribution"] = fill.op_type;
  return Initializer{"keyed_table", fill.attrs};
}

// So that the inputs from which the keys come take ids of 2^63 and above.
void DeclareInputsAsKeys(const Var& ids) {
  Program& program = internal::BlockWriter(*ids.builder()).program();
  VariableNames sources = {ids.name()};
  if (std::ranges::count(program.feeds, ids.name()) == 0) {
    sources = DependencyGraph(program).UpstreamOf(std::move(sources));
  }
  for (const std::string& name : program.feeds) {
    const auto feed = program.blocks[0].vars.find(name);
    if (!sources.contains(name) || feed == program.blocks[0].vars.end()) continue;
    VarDesc& input = feed->second;
    if (input.dtype == DType::kInt64 && input.input_kind == InputKind::kNumbers) {
      input.input_kind = InputKind::kKeys;
    }
  }
}

absl::StatusOr<Var> TrySparseEmbedding(Var ids, int64_t width,
                                       const SparseEmbeddingOptions& options,
                                       SourceLocation where) {
  LODE_REQUIRE(width > 0, "the width is ", width, ", but must be positive");
  LODE_REQUIRE(options.padding_idx != -1, "padding_idx cannot be the key -1; pad with another");
  LODE_REQUIRE(options.max_rows.value_or(1) > 0 && options.max_bytes.value_or(1) > 0,
               "max_rows and max_bytes must be positive; for no cap, leave them out");
  ops::KeyedLookupOptions lookup = {.padding_idx = options.padding_idx.value_or(-1),
                                    .max_rows = options.max_rows.value_or(0),
                                    .max_bytes = options.max_bytes.value_or(0)};
  LODE_RETURN_IF_ERROR(SetAdmission(options.entry, lookup));
  ParameterOptions weight = options.weight;
  LODE_ASSIGN_OR_RETURN(weight.initializer, EmptyTable(options, width));

  ProgramBuilder& builder = *ids.builder();
  const DeviceGuard on_host(builder, "cpu");
  const Var table = builder.Parameter({0, width}, DType::kFloat32, weight, where);
  DeclareInputsAsKeys(ids);
  if (const int rank = ids.shape().rank(); rank > 1 && ids.shape()[rank - 1] == 1) {
    ids = ops::Reshape(ids, std::vector<int64_t>(rank - 1, 0), {}, where);
  }
  const Var rows = ops::KeyedLookup(table, ids, lookup, where).out;
  if (options.is_test && rows.valid()) builder.StopGradient(rows);
  return rows;
}

}  // namespace

Var SparseEmbedding(Var ids, int64_t width, const SparseEmbeddingOptions& options,
                    SourceLocation where) {
  if (!ids.valid()) return ids;
  const absl::StatusOr<Var> rows = TrySparseEmbedding(ids, width, options, where);
  if (rows.ok()) return *rows;
  return ids.builder()->Fail(InContext(rows.status(), "SparseEmbedding of '", ids.name(), "'"),
                             where);
}

}  // namespace lode::nn
