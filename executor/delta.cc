#include "executor/delta.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "executor/run/scope_state.h"
#include "framework/base/status.h"
#include "framework/io/delta_file.h"
#include "framework/io/load_limits.h"
#include "framework/io/weights.h"
#include "framework/table/growing_table.h"
#include "framework/table/packed_table.h"

namespace lode {
namespace {

using internal::PackedRows;
using internal::PackedTable;
using internal::WeightChange;

absl::Status Misfit() { return Invalid("the delta's rows do not fit it; it is for another model"); }

absl::StatusOr<Tensor> WithWholeValues(const Tensor& old, const WeightChange& change) {
  const PackedTable* table = PackedTable::From(internal::KeyedTable::Of(old));
  if (table == nullptr) {
    return Tensor::FromBytes(old.dtype(), old.shape(), change.payload.get(), change.size,
                             old.lod());
  }
  if (!table->was_fixed()) return Misfit();
  LODE_ASSIGN_OR_RETURN(const Tensor matrix,
                        Tensor::FromBytes(old.dtype(), {table->CountRows(), table->width()},
                                          change.payload.get(), change.size));
  LODE_ASSIGN_OR_RETURN(PackedRows rows, PackedRows::Pack(internal::RowSource::OfMatrix(
                                             matrix, change.after, table->format())));
  return PackedTable::TensorOf(std::move(rows));
}

absl::StatusOr<Tensor> WithRows(Tensor weight, const WeightChange& change) {
  LODE_ASSIGN_OR_RETURN(PackedRows rows, PackedRows::Open(change.payload, change.size));
  const internal::PackedHeader header = rows.header();
  if (weight.dtype() != DType::kFloat32 || weight.shape().rank() != 2 ||
      weight.shape()[1] != header.width) {
    return Misfit();
  }
  const internal::KeyedTable* table = internal::KeyedTable::Of(weight);
  const RowFormat held = table != nullptr ? table->format() : RowFormat::kFloat32;
  if (header.format != held && header.format != RowFormat::kFloat32) {
    return Error(absl::StatusCode::kFailedPrecondition, "its rows are in ", RowFormatName(held),
                 ", but the delta was made for an export in ", RowFormatName(header.format),
                 "; make one since this model's own files");
  }
  if (const PackedTable* packed = PackedTable::From(table)) return packed->With(std::move(rows));
  if (table != nullptr) {  // It was loaded from a checkpoint, and now leaves training behind.
    LODE_ASSIGN_OR_RETURN(PackedRows base, PackedRows::Pack(internal::RowSource::Of(*table, held)));
    return PackedTable({std::move(base)}).With(std::move(rows));
  }
  float* values = weight.mutable_values<float>().data();
  for (int64_t record = 0; record < header.rows; ++record) {
    const int64_t row = rows.use(record).key;
    if (row < 0 || row >= weight.shape()[0]) return Misfit();
    internal::DecodeRow(held, rows.row(record), header.width, values + row * header.width);
  }
  return weight;
}

// Gives those of the changed weights that the scope has. An export may have left out the others.
absl::StatusOr<TensorMap> FindBase(const std::vector<WeightChange>& changes, const Scope& scope) {
  TensorMap base;
  std::vector<std::string> differing;
  bool found = false;
  bool applied = true;
  for (const WeightChange& change : changes) {
    const std::optional<Scope::Variable> variable = scope.Find(change.name);
    if (!variable) continue;
    found = true;
    LODE_ASSIGN_OR_RETURN(Tensor weight, variable->tensor.To(CPUPlace()));
    const internal::TableVersion version = internal::VersionOfWeight(weight);
    if (version != change.before) differing.push_back(change.name);
    applied &= version == change.after;
    if (change.kind != WeightChange::Kind::kNone) base[change.name] = std::move(weight);
  }
  constexpr auto kRefused = absl::StatusCode::kFailedPrecondition;
  if (!found) {
    return Error(kRefused,
                 "the model has none of the delta's weights; it is another model, or a "
                 "frozen plan has taken them out of the scope");
  }
  if (differing.empty()) return base;
  if (applied) return Error(kRefused, "the model has had this delta already");
  return Error(kRefused, "the delta was made for another base, which differs in ",
               QuoteSome(differing),
               "; apply the deltas in their order, or make one since this model's own files");
}

absl::Status TryToApplyDelta(const std::filesystem::path& path, Scope& scope,
                             const LoadLimits& limits) {
  LODE_ASSIGN_OR_RETURN(const auto changes, internal::ReadDeltaFile(path, limits));
  // Calls that only read go on, but nothing may write between the check and the change.
  const std::lock_guard no_steps(scope.state().write_mutex());
  const std::lock_guard no_sets(scope.state().set_mutex());
  LODE_ASSIGN_OR_RETURN(const TensorMap base, FindBase(changes, scope));
  TensorMap next;
  for (const WeightChange& change : changes) {
    const auto old = base.find(change.name);
    if (old == base.end()) continue;
    absl::StatusOr<Tensor> weight = change.kind == WeightChange::Kind::kRows
                                        ? WithRows(old->second, change)
                                        : WithWholeValues(old->second, change);
    LODE_RETURN_IF_ERROR(InContext(weight.status(), "weight '", change.name, "'"));
    next[change.name] = *std::move(weight);
  }
  internal::ScopeState::Writer writer(scope.state());
  for (auto& [name, weight] : next) writer.Set(name, std::move(weight));
  return absl::OkStatus();
}

}  // namespace

absl::Status ApplyDelta(const std::filesystem::path& path, Scope& scope, const LoadLimits& limits) {
  return InContext(UnlessOutOfMemory([&] { return TryToApplyDelta(path, scope, limits); }),
                   path.string());
}

}  // namespace lode
