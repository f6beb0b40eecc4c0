#include "framework/table/packed_rows.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <type_traits>
#include <utility>

#include "framework/base/status.h"
#include "framework/table/packed_table.h"
#include "framework/table/pages.h"

namespace lode::internal {
namespace {

static_assert(std::has_unique_object_representations_v<PackedHeader> &&
                  std::has_unique_object_representations_v<Horizon>,
              "files hold these as they are, so they must have no padding");

template <class T>
T LoadUnaligned(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// There are as many buckets as rows.
int64_t BucketOf(int64_t key, int64_t rows) {
  return static_cast<int64_t>((HashKey(key) >> 32) * rows >> 32);
}

absl::Status DamagedRows() {
  return absl::DataLossError(
      "the description of its rows is impossible; the file is damaged, so copy it again");
}

struct SourceRow {
  KeyUse use;
  const std::byte* values;
};

// Orders the rows by bucket and then by key, and gives where each bucket starts.
std::vector<uint32_t> SortIntoBuckets(const RowSource& source, std::vector<SourceRow>& rows) {
  int64_t count = 0;
  source.for_each([&](KeyUse, const std::byte*) { ++count; });
  std::vector<uint32_t> starts(count + 1);
  source.for_each([&](KeyUse use, const std::byte*) { ++starts[BucketOf(use.key, count)]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  rows.resize(count);
  source.for_each([&](KeyUse use, const std::byte* values) {
    rows[--starts[BucketOf(use.key, count)]] = {use, values};
  });
  for (int64_t bucket = 0; bucket < count; ++bucket) {
    std::sort(rows.begin() + starts[bucket], rows.begin() + starts[bucket + 1],
              [](const SourceRow& a, const SourceRow& b) { return a.use.key < b.use.key; });
  }
  return starts;
}

}  // namespace

absl::Status PackedHeader::Check() const {
  const bool possible = width > 0 && width <= kMaxTableWidth && rows >= 0 &&
                        rows <= kMaxTableRows && step >= 0 && format <= RowFormat::kInt8;
  return possible ? absl::OkStatus() : DamagedRows();
}

size_t PackedHeader::record_bytes() const {
  return (has_steps != 0 ? 2 : 1) * sizeof(int64_t) + RowBytes(format, width);
}

size_t PackedHeader::total_bytes() const {
  return sizeof(PackedHeader) + horizons * sizeof(Horizon) + (rows + 1) * sizeof(uint32_t) +
         rows * record_bytes();
}

RowSource RowSource::Of(const KeyedTable& table, RowFormat format) {
  const PackedTable* packed = PackedTable::From(&table);
  return {{.width = table.width(),
           .step = table.version().step,
           .fingerprint = table.version().fingerprint,
           .format = format,
           .has_steps = table.evicts(),
           .was_fixed = packed != nullptr && packed->was_fixed()},
          table.horizons(),
          table.format(),
          [&table](KeyedTable::RowVisitor visit) { table.ForEachRow(visit); }};
}

RowSource RowSource::OfMatrix(const Tensor& matrix, TableVersion version, RowFormat format) {
  const int64_t width = matrix.shape()[1];
  return {{.width = width, .fingerprint = version.fingerprint, .format = format, .was_fixed = 1},
          {},
          RowFormat::kFloat32,
          [matrix, width](KeyedTable::RowVisitor visit) {
            const auto* values = static_cast<const std::byte*>(matrix.data());
            for (int64_t row = 0; row < matrix.shape()[0]; ++row) {
              visit({0, row}, values + row * width * sizeof(float));
            }
          }};
}

absl::Status WritePackedRows(const RowSource& source,
                             absl::FunctionRef<void(const void*, size_t)> write) {
  std::vector<SourceRow> rows;
  const std::vector<uint32_t> starts = SortIntoBuckets(source, rows);
  PackedHeader header = source.header;
  header.rows = std::ssize(rows);
  header.horizons = source.horizons.size();
  LODE_REQUIRE(header.Check().ok(), "it has ", header.rows, " rows of ", header.width,
               ", but a file holds at most ", kMaxTableRows, " rows of ", kMaxTableWidth);
  write(&header, sizeof header);
  write(source.horizons.data(), source.horizons.size() * sizeof(Horizon));
  write(starts.data(), starts.size() * sizeof(uint32_t));

  const size_t row_bytes = RowBytes(header.format, header.width);
  std::vector<std::byte> record(header.record_bytes());
  std::byte* const stored = record.data() + record.size() - row_bytes;
  std::vector<float> values(header.width);
  constexpr size_t kLookAhead = 8;
  for (size_t i = 0; i < rows.size(); ++i) {
    PrefetchLine(rows[std::min(i + kLookAhead, rows.size() - 1)].values);
    const auto& [use, given] = rows[i];
    std::memcpy(record.data(), &use.key, sizeof use.key);
    if (header.has_steps != 0) std::memcpy(&record[sizeof use.key], &use.step, sizeof use.step);
    if (source.given == header.format) {
      std::memcpy(stored, given, row_bytes);
    } else {
      DecodeRow(source.given, given, header.width, values.data());
      LODE_REQUIRE(EncodeRow(header.format, values.data(), header.width, stored), "the row of key ",
                   use.key, " has a value that is not finite, or too large for ",
                   RowFormatName(header.format), "; store the rows in float32");
    }
    write(record.data(), record.size());
  }
  return absl::OkStatus();
}

absl::StatusOr<PackedRows> PackedRows::Open(std::shared_ptr<const std::byte> bytes, size_t size,
                                            bool mapped) {
  if (size < sizeof(PackedHeader)) return DamagedRows();
  PackedRows packed;
  const PackedHeader& header = packed.header_ = LoadUnaligned<PackedHeader>(bytes.get());
  if (!header.Check().ok() || header.total_bytes() != size) return DamagedRows();
  const std::byte* next = bytes.get() + sizeof header;
  for (uint32_t i = 0; i < header.horizons; ++i, next += sizeof(Horizon)) {
    const RowShare share = packed.horizons_.emplace_back(LoadUnaligned<Horizon>(next)).share;
    if (share.index < 0 || share.index >= share.count) return DamagedRows();
  }
  packed.directory_ = next;
  packed.records_ = next + (header.rows + 1) * sizeof(uint32_t);
  packed.record_bytes_ = header.record_bytes();
  packed.bytes_ = std::move(bytes);
  packed.mapped_ = mapped;
  return packed;
}

absl::StatusOr<PackedRows> PackedRows::Pack(const RowSource& source) {
  const auto pages = std::make_shared<Pages>();
  size_t size = 0;
  LODE_RETURN_IF_ERROR(WritePackedRows(source, [&](const void* bytes, size_t more) {
    if (size == 0) pages->Grow(static_cast<const PackedHeader*>(bytes)->total_bytes());
    if (more > 0) std::memcpy(pages->as<std::byte>() + size, bytes, more);
    size += more;
  }));
  return Open({pages, pages->as<const std::byte>()}, size);
}

int64_t PackedRows::BucketStart(int64_t bucket) const {
  return std::min<int64_t>(LoadUnaligned<uint32_t>(directory_ + bucket * sizeof(uint32_t)),
                           header_.rows);
}

int64_t PackedRows::Find(int64_t key) const {
  if (header_.rows == 0) return -1;
  const int64_t bucket = BucketOf(key, header_.rows);
  for (int64_t begin = BucketStart(bucket), end = BucketStart(bucket + 1); begin < end;) {
    const int64_t middle = begin + (end - begin - 1) / 2;
    const auto there = LoadUnaligned<int64_t>(records_ + middle * record_bytes_);
    if (there == key) return middle;
    if (there < key) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return -1;
}

void PackedRows::PrefetchBucket(int64_t key) const {
  PrefetchLine(directory_ + BucketOf(key, header_.rows) * sizeof(uint32_t));
}

void PackedRows::PrefetchRecord(int64_t key) const {
  const std::byte* record = records_ + BucketStart(BucketOf(key, header_.rows)) * record_bytes_;
  PrefetchLine(record);
  PrefetchLine(record + record_bytes_);
}

KeyUse PackedRows::use(int64_t record) const {
  const std::byte* start = records_ + record * record_bytes_;
  return {header_.has_steps != 0 ? LoadUnaligned<int64_t>(start + sizeof(int64_t)) : 0,
          LoadUnaligned<int64_t>(start)};
}

}  // namespace lode::internal
