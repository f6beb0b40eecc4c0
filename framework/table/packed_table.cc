#include "framework/table/packed_table.h"

#include <algorithm>

#include "framework/base/status.h"

namespace lode::internal {

Tensor PackedTable::TensorOf(PackedRows rows) {
  return AsTensor(std::make_unique<PackedTable>(std::vector{std::move(rows)}));
}

absl::StatusOr<Tensor> PackedTable::With(PackedRows changes) const {
  LODE_REQUIRE(changes.header().has_steps == 0 || evicts() || CountRows() == 0,
               "it got a cap after the model was exported, so the model cannot tell which of its "
               "rows have been evicted; export it again");
  if (changes.header().format != format()) {
    const PackedTable given({changes});
    LODE_ASSIGN_OR_RETURN(changes, PackedRows::Pack(RowSource::Of(given, format())));
  }
  constexpr int64_t kRatio = 4;
  std::vector<PackedRows> layers = layers_;
  int64_t rows = changes.header().rows;
  layers.push_back(std::move(changes));
  auto first = layers.end() - 1;
  while (first != layers.begin() && !first[-1].mapped() &&
         first[-1].header().rows <= kRatio * rows) {
    rows += (--first)->header().rows;
  }
  if (first != layers.end() - 1) {
    const PackedTable merged(std::vector<PackedRows>(first, layers.end()));
    LODE_ASSIGN_OR_RETURN(*first, PackedRows::Pack(RowSource::Of(merged, format())));
    layers.erase(first + 1, layers.end());
  }
  return AsTensor(std::make_unique<PackedTable>(std::move(layers)));
}

int64_t PackedTable::CountRows() const {
  if (layers_.size() == 1) return newest().rows;
  int64_t count = 0;
  ForEachRow([&](KeyUse, const std::byte*) { ++count; });
  return count;
}

size_t PackedTable::bytes() const {
  size_t total = 0;
  for (const PackedRows& layer : layers_)
    total += layer.mapped() ? 0 : layer.header().total_bytes();
  return total;
}

const std::byte* PackedTable::Find(int64_t key) const {
  for (auto layer = layers_.rbegin(); layer != layers_.rend(); ++layer) {
    const int64_t record = layer->Find(key);
    if (record >= 0)
      return IsEvicted(horizons(), layer->use(record)) ? nullptr : layer->row(record);
  }
  return nullptr;
}

void PackedTable::Lookup(absl::Span<const int64_t> keys, float* values, int64_t* rows) const {
  constexpr int64_t kChunk = 32;  // Its cache misses overlap.
  for (int64_t start = 0; start < std::ssize(keys); start += kChunk) {
    const absl::Span<const int64_t> chunk = keys.subspan(start, kChunk);
    for (const int64_t key : chunk) layers_[0].PrefetchBucket(key);
    for (const int64_t key : chunk) layers_[0].PrefetchRecord(key);
    for (int64_t i = start; i < start + std::ssize(chunk); ++i) {
      const std::byte* row = Find(keys[i]);
      rows[i] = row != nullptr ? 0 : -1;
      if (row != nullptr) DecodeRow(format(), row, width(), values + i * width());
    }
  }
}

void PackedTable::ForEachRow(RowVisitor visit) const {
  for (auto layer = layers_.begin(); layer != layers_.end(); ++layer) {
    for (int64_t record = 0; record < layer->header().rows; ++record) {
      const KeyUse use = layer->use(record);
      const auto hides = [&](const PackedRows& newer) { return newer.Find(use.key) >= 0; };
      if (IsEvicted(horizons(), use) || std::any_of(layer + 1, layers_.end(), hides)) continue;
      visit(use, layer->row(record));
    }
  }
}

}  // namespace lode::internal
