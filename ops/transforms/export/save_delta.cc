// SaveDelta, of shipping.h.
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "framework/base/status.h"
#include "framework/io/checkpoint/reader.h"
#include "framework/io/delta_file.h"
#include "framework/io/load_limits.h"
#include "framework/io/model_files.h"
#include "framework/io/weights.h"
#include "framework/table/growing_table.h"
#include "framework/table/packed_table.h"
#include "ops/transforms/export/export.h"
#include "ops/transforms/export/shipping.h"

namespace lode {
namespace {

using internal::KeyedTable;
using internal::RowSource;
using internal::WeightChange;

struct BaseWeight {
  internal::TableVersion version;
  RowFormat format = RowFormat::kFloat32;
  std::optional<Tensor> values = std::nullopt;  // To find the changed rows of a fixed table by.
};
using BaseWeights = std::map<std::string, BaseWeight>;

absl::StatusOr<BaseWeights> BaseOfDelta(const std::filesystem::path& path,
                                        const LoadLimits& limits) {
  LODE_ASSIGN_OR_RETURN(const auto changes, internal::ReadDeltaFile(path, limits));
  BaseWeights base;
  for (const WeightChange& change : changes) base[change.name] = {change.after, change.format};
  return base;
}

absl::StatusOr<BaseWeights> BaseOfCheckpoint(const std::filesystem::path& path,
                                             const LoadLimits& limits) {
  LODE_ASSIGN_OR_RETURN(auto reader, internal::CheckpointReader::Open(path, limits));
  const Program served = ForTest(reader.program());
  LODE_RETURN_IF_ERROR(reader.CheckHolds(served.Weights()));
  BaseWeights base;
  for (const VarDesc* var : served.Weights()) {
    BaseWeight& weight = base[var->name];
    if (reader.tensors().at(var->name).is_table()) {
      LODE_ASSIGN_OR_RETURN(weight.version, reader.ReadTableVersion(var->name));
    } else {
      LODE_ASSIGN_OR_RETURN(weight.values, reader.Read(var->name));
      weight.version = internal::VersionOfWeight(*weight.values);
    }
  }
  return base;
}

absl::StatusOr<BaseWeights> BaseOfExport(const std::filesystem::path& path,
                                         const LoadLimits& limits) {
  LODE_ASSIGN_OR_RETURN(const Program program, LoadProgram(path, limits));
  TensorMap weights;
  if (const auto file = FindCombinedWeights(path, program)) {
    LODE_RETURN_IF_ERROR(ReadWeightsFile(*file, program.Weights(), LooselyDeclaredWeights(program),
                                         weights, {.limits = limits, .versions_only = true}));
  } else {
    LODE_ASSIGN_OR_RETURN(weights, LoadWeights(path, program, limits));
  }
  BaseWeights base;
  for (const auto& [name, weight] : weights) {
    const KeyedTable* table = KeyedTable::Of(weight);
    base[name] = {internal::VersionOfWeight(weight),
                  table != nullptr ? table->format() : RowFormat::kFloat32, weight};
  }
  return base;
}

absl::StatusOr<BaseWeights> ReadBaseWeights(const std::filesystem::path& since,
                                            const LoadLimits& limits) {
  if (internal::IsDeltaFile(since)) return BaseOfDelta(since, limits);
  LODE_ASSIGN_OR_RETURN(const std::filesystem::path file, FindProgramFile(since));
  return file.extension() == internal::kCheckpointSuffix ? BaseOfCheckpoint(file, limits)
                                                         : BaseOfExport(file, limits);
}

absl::Status HoldRows(const RowSource& source, WeightChange& change, DeltaStats& stats) {
  LODE_ASSIGN_OR_RETURN(const auto rows, internal::PackedRows::Pack(source));
  change.kind = WeightChange::Kind::kRows;
  change.payload = rows.bytes();
  change.size = rows.header().total_bytes();
  stats.rows += rows.header().rows;
  return absl::OkStatus();
}

absl::Status FindKeyedChange(const KeyedTable& table, WeightChange& change, DeltaStats& stats) {
  const auto* growing = internal::GrowingTable::From(&table);
  LODE_REQUIRE(growing != nullptr,
               "it comes from an export, which does not say what changed when; make the delta from "
               "a checkpoint, or while training");
  const int64_t step = change.before.step;
  LODE_REQUIRE(step <= change.after.step, "the base is of step ", step,
               ", but the table is only at step ", change.after.step, "; name an earlier base");
  const std::optional<internal::TableVersion> then = growing->VersionAt(step);
  LODE_REQUIRE(then, "the base is ", change.after.step - step,
               " steps old, which is more than the table remembers; export the model again");
  LODE_REQUIRE(*then == change.before,
               "the base is from another run of training; name one that this run started from or "
               "saved, or export the model again");
  RowSource source = RowSource::Of(table, change.format);
  source.for_each = [&](KeyedTable::RowVisitor visit) { growing->ForEachRowAfter(step, visit); };
  return HoldRows(source, change, stats);
}

// The rows that would be stored differently. None if the base is no matrix of that shape.
std::optional<std::vector<int64_t>> ChangedRows(const Tensor& matrix, const Tensor& base) {
  if (matrix.dtype() != DType::kFloat32 || matrix.shape().rank() != 2 ||
      matrix.shape()[1] > internal::kMaxTableWidth) {
    return std::nullopt;
  }
  const auto* packed = internal::PackedTable::From(KeyedTable::Of(base));
  const int64_t width = matrix.shape()[1];
  const RowFormat format = packed != nullptr ? packed->format() : RowFormat::kFloat32;
  std::vector<std::byte> stored(internal::RowBytes(format, width));
  std::vector<int64_t> changed;
  for (int64_t row = 0; row < matrix.shape()[0]; ++row) {
    const std::byte* old = packed != nullptr
                               ? packed->Find(row)
                               : static_cast<const std::byte*>(base.data()) + row * stored.size();
    if (!internal::EncodeRow(format, &matrix.values<float>()[row * width], width, stored.data()) ||
        old == nullptr || std::memcmp(old, stored.data(), stored.size()) != 0) {
      changed.push_back(row);
    }
  }
  return changed;
}

absl::Status FindDenseChange(const Tensor& weight, const BaseWeight& base, WeightChange& change,
                             DeltaStats& stats) {
  std::optional<std::vector<int64_t>> rows;
  bool is_packed = false;
  if (base.values) {
    Shape shape = base.values->shape();
    if (const KeyedTable* table = KeyedTable::Of(*base.values)) {
      shape[0] = table->CountRows();
      is_packed = true;
    }
    LODE_REQUIRE(weight.dtype() == base.values->dtype() && weight.shape() == shape, "it is ",
                 weight, ", but in the base ", base.values->dtype(), " ", shape,
                 "; export the model again");
    rows = ChangedRows(weight, *base.values);
  }
  // With its key and its bucket, a row takes 12 bytes more.
  if (rows &&
      (is_packed || rows->size() * (weight.shape()[1] * sizeof(float) + 12) < weight.byte_size())) {
    RowSource source = RowSource::OfMatrix(weight, change.after, change.format);
    source.for_each = [&](KeyedTable::RowVisitor visit) {
      for (const int64_t row : *rows) {
        visit({0, row},
              reinterpret_cast<const std::byte*>(&weight.values<float>()[row * weight.shape()[1]]));
      }
    };
    return HoldRows(source, change, stats);
  }
  change.kind = WeightChange::Kind::kWhole;
  change.payload = weight.memory().bytes;
  change.size = weight.byte_size();
  ++stats.tensors;
  return absl::OkStatus();
}

absl::StatusOr<WeightChange> FindChange(const std::string& name, const TensorMap& weights,
                                        const BaseWeight& base, DeltaStats& stats) {
  const auto found = weights.find(name);
  LODE_REQUIRE(found != weights.end(),
               "the base has it, but the model does not; name a base of the same model");
  LODE_ASSIGN_OR_RETURN(const Tensor weight, found->second.To(CPUPlace()));
  const KeyedTable* table = KeyedTable::Of(weight);
  if (table != nullptr) LODE_RETURN_IF_ERROR(internal::CheckWholeTable(*table));
  WeightChange change = {.name = name,
                         .before = base.version,
                         .after = internal::VersionOfWeight(weight),
                         .format = base.format};
  if (change.before == change.after) return change;
  LODE_RETURN_IF_ERROR(table != nullptr ? FindKeyedChange(*table, change, stats)
                                        : FindDenseChange(weight, base, change, stats));
  return change;
}

absl::StatusOr<DeltaStats> TryToSaveDelta(const std::filesystem::path& path,
                                          const TensorMap& weights,
                                          const std::filesystem::path& since,
                                          const LoadLimits& limits) {
  std::error_code ignored;
  LODE_REQUIRE(SizeOfFile(path) == 0 || (internal::IsDeltaFile(path) &&
                                         !std::filesystem::equivalent(path, since, ignored)),
               path.string(), " is the base or some other file; give the delta a name of its own");
  LODE_REQUIRE(PathExists(path) || !FindProgramFile(path).ok(), path.string(),
               " is the prefix of a model, which it would hide; give the delta a name of its own");
  LODE_ASSIGN_OR_RETURN(const BaseWeights base, ReadBaseWeights(since, limits));
  LODE_REQUIRE(!base.empty(), "it has no weights");
  DeltaStats stats;
  std::vector<WeightChange> changes;
  for (const auto& [name, old] : base) {
    absl::StatusOr<WeightChange> change = FindChange(name, weights, old, stats);
    LODE_RETURN_IF_ERROR(InContext(change.status(), "weight '", name, "'"));
    changes.push_back(*std::move(change));
  }
  LODE_ASSIGN_OR_RETURN(stats.bytes, internal::WriteDeltaFile(path, changes));
  return stats;
}

}  // namespace

absl::StatusOr<DeltaStats> SaveDelta(const std::filesystem::path& path, const TensorMap& weights,
                                     const std::filesystem::path& since, const LoadLimits& limits) {
  absl::StatusOr<DeltaStats> stats =
      UnlessOutOfMemory([&] { return TryToSaveDelta(path, weights, since, limits); });
  LODE_RETURN_IF_ERROR(InContext(stats.status(), "cannot make a delta since ", since.string()));
  return stats;
}

}  // namespace lode
