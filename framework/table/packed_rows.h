// The rows of a table as an export or a delta holds them. docs/formats.md gives the layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/table/keyed_table.h"

namespace lode::internal {

struct PackedHeader {
  absl::Status Check() const;
  // These need a header that has been checked.
  size_t record_bytes() const;
  size_t total_bytes() const;
  TableVersion version() const { return {step, fingerprint}; }

  int64_t width = 0;
  int64_t rows = 0;
  int64_t step = 0;
  uint32_t fingerprint = 0;
  RowFormat format = RowFormat::kFloat32;
  uint32_t horizons = 0;
  uint16_t has_steps = 0;
  uint16_t was_fixed = 0;  // The keys are the row numbers of a fixed table.
};

// Rows to be packed.
struct RowSource {
  // All the rows of `table`, which must outlive this, to be stored in `format`.
  static RowSource Of(const KeyedTable& table, RowFormat format);
  // The same for a float32 matrix, whose keys are the numbers of its rows.
  static RowSource OfMatrix(const Tensor& matrix, TableVersion version, RowFormat format);

  PackedHeader header;  // Packing fills in the counts.
  std::vector<Horizon> horizons;
  RowFormat given = RowFormat::kFloat32;
  std::function<void(KeyedTable::RowVisitor)> for_each;
};

// Gives `write` the bytes in order, starting with the whole header. They depend only on the rows,
// and not on their order in the source.
absl::Status WritePackedRows(const RowSource& source,
                             absl::FunctionRef<void(const void* bytes, size_t size)> write);

// Immutable and cheap to copy. Damaged bytes can give wrong rows, but no access out of bounds.
class PackedRows {
 public:
  static absl::StatusOr<PackedRows> Open(std::shared_ptr<const std::byte> bytes, size_t size,
                                         bool mapped = false);
  static absl::StatusOr<PackedRows> Pack(const RowSource& source);

  const PackedHeader& header() const { return header_; }
  const std::vector<Horizon>& horizons() const { return horizons_; }
  const std::shared_ptr<const std::byte>& bytes() const { return bytes_; }
  bool mapped() const { return mapped_; }

  // Records are numbered from 0. Gives -1 for a key that is absent.
  int64_t Find(int64_t key) const;
  // The two loads that Find will wait for.
  void PrefetchBucket(int64_t key) const;
  void PrefetchRecord(int64_t key) const;
  KeyUse use(int64_t record) const;
  const std::byte* row(int64_t record) const {
    return records_ + record * record_bytes_ + (header_.has_steps != 0 ? 16 : 8);
  }

 private:
  int64_t BucketStart(int64_t bucket) const;

  std::shared_ptr<const std::byte> bytes_;
  PackedHeader header_;
  std::vector<Horizon> horizons_;
  const std::byte* directory_ = nullptr;
  const std::byte* records_ = nullptr;
  size_t record_bytes_ = 0;
  bool mapped_ = false;
};

}  // namespace lode::internal
