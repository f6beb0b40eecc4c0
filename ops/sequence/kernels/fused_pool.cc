// pool_features, which looks up, pools and joins many ragged features in one kernel.
#include <string>

#include "absl/strings/str_split.h"
#include "ops/nn/args.h"
#include "ops/nn/kernels/embedding.h"
#include "ops/sequence/kernels/pool.h"
#include "ops/simd/arrays/sequence.h"

namespace lode::kernels {
namespace {

// Also starts loading their rows, as a large table is not in the cache.
absl::Status CheckFeatureIds(const PoolFeaturesArgs& op, size_t index,
                             const PooledFeature& feature) {
  const int64_t count = op.ids[index]->numel();
  for (int64_t i = 0; i < count; ++i) {
    if (feature.ids[i] >= 0 && feature.ids[i] < feature.table_rows) {
      __builtin_prefetch(feature.rows + feature.ids[i] * feature.width);
    } else if (!IsPaddingId(feature.ids[i], op.attrs.padding_idx)) {
      absl::Status error =
          IdOutsideTable(feature.ids[i], i / feature.ids_per_row, feature.table_rows);
      if (op.ids.size() == 1) return error;
      const std::vector<std::string> names = absl::StrSplit(op.attrs.id_names, '\n');
      return InContext(error, names[index]);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Infer(const PoolFeaturesArgs& op) {
  const InputList batches = op.ids.empty() ? op.rows : op.ids;
  const LoD& lod = batches[0]->lod;
  int64_t columns = 0;
  for (size_t i = 0; i < batches.size(); ++i) {
    LODE_RETURN_IF_ERROR(CheckRagged("X", *batches[i]));
    if (!op.ids.empty()) LODE_RETURN_IF_ERROR(CheckRank("W", *op.rows[i], 2));
    LODE_REQUIRE(Compatible(batches[i]->lod.sequences(), lod.sequences()), "input ", i, " has ",
                 batches[i]->lod.sequences(), " sequences and input 0 has ", lod.sequences(),
                 ", but they are pooled side by side, so they need as many");
    columns = AddSizes(columns, op.rows[i]->shape.back());
  }
  op.out.shape = batches[0]->shape;
  if (!op.ids.empty()) op.out.shape.Append(columns);
  op.out.shape[op.out.rank() - 1] = columns;
  op.out.shape[0] = lod.sequences();
  op.out.lod = lod.WithoutInnermost();
  return absl::OkStatus();
}

absl::Status RunCpu(const PoolFeaturesArgs& op) {
  simd::RowPooling pooling = {.kind = TunedPoolKind(op.attrs.pool.pooltype),
                              .empty_value = op.attrs.pool.pad_value,
                              .sequences = op.out.rows(),
                              .zero_id = op.attrs.padding_idx,
                              .out = op.out.as<float>(),
                              .out_stride = op.out.row_size()};
  for (size_t i = 0; i < op.ids.size(); ++i) {
    LODE_RETURN_IF_ERROR(CheckFeatureIds(op, i, PooledFeature::Of(op, i, Side::kHost)));
  }
  if (op.out.numel() == 0) return absl::OkStatus();
  for (size_t i = 0; i < op.rows.size(); ++i) {
    const PooledFeature feature = PooledFeature::Of(op, i, Side::kHost);
    pooling.offsets = feature.offsets;
    pooling.rows = feature.rows;
    pooling.width = feature.width;
    pooling.id_stride = feature.ids_per_row;
    for (int64_t column = 0; column < feature.ids_per_row; ++column, pooling.out += feature.width) {
      pooling.ids = feature.ids != nullptr ? feature.ids + column : nullptr;
      simd::PoolRows(pooling);
    }
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
