#include "framework/data/row_source.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <random>
#include <utility>

#include "framework/base/status.h"
#include "framework/data/row_reader.h"
#include "framework/data/text_ids.h"

namespace lode::data {
namespace {

std::mt19937_64 RandomFor(int64_t seed, int64_t epoch) {
  std::seed_seq seeds = {seed, seed >> 32, epoch};
  return std::mt19937_64(seeds);
}

uint64_t CheckOf(std::string_view text) { return HashId(text) & 0xffffff; }

class Indexed : public RowSource {
 public:
  Indexed(const std::vector<Source>& sources, const RowIndex& index, std::vector<int64_t> order)
      : sources_(sources), index_(index), order_(std::move(order)) {}

  absl::StatusOr<bool> Next(Row& row) override {
    if (next_ == order_.size()) return false;
    const int64_t number = order_[next_++];
    row.source =
        static_cast<int>(std::ranges::upper_bound(index_.ends, number) - index_.ends.begin());
    row.line = index_.rows[number].line;
    row.layout = index_.layouts[row.source];
    row.number = number;
    return true;
  }

  absl::Status Load(Row& row) override {
    const Source& source = sources_[row.source];
    const RowIndex::Extent& extent = index_.rows[row.number];
    row.text.resize(extent.size);
    LODE_RETURN_IF_ERROR(
        InContext(source.file->ReadAt(extent.offset, row.text.data(), extent.size), source.name));
    LODE_REQUIRE(CheckOf(row.text) == extent.check, source.name, ", line ", row.line,
                 ": the file has changed since it was opened; start again");
    return absl::OkStatus();
  }

 private:
  const std::vector<Source>& sources_;
  const RowIndex& index_;
  std::vector<int64_t> order_;
  size_t next_ = 0;
};

class Streamed : public RowSource {
 public:
  Streamed(const std::vector<Source>& sources, const RowSpec& spec, std::vector<int64_t> order,
           const std::atomic<bool>& stop)
      : sources_(sources), spec_(spec), order_(std::move(order)), stop_(stop) {}

  absl::StatusOr<bool> Next(Row& row) override {
    for (; current_ < order_.size(); ++current_) {
      row.source = static_cast<int>(order_[current_]);
      const Source& source = sources_[row.source];
      const absl::StatusOr<bool> more = NextOf(source);
      LODE_RETURN_IF_ERROR(InContext(more.status(), source.name));
      if (*more) {
        row.line = reader_->line();
        row.layout = reader_->layout();
        row.text = reader_->text();
        return true;
      }
      reader_.reset();
    }
    return false;
  }

 private:
  absl::StatusOr<bool> NextOf(const Source& source) {
    if (!reader_) {
      std::shared_ptr<DataFile> file = source.file;
      if (file == nullptr) {
        LODE_ASSIGN_OR_RETURN(file, DataFile::Open(source.path, spec_.options.filter));
      }
      LODE_RETURN_IF_ERROR(file->Rewind());
      reader_.emplace(std::move(file), spec_, stop_);
    }
    return reader_->Next();
  }

  const std::vector<Source>& sources_;
  const RowSpec& spec_;
  std::vector<int64_t> order_;
  const std::atomic<bool>& stop_;
  size_t current_ = 0;
  std::optional<RowReader> reader_;
};

class Buffered : public RowSource {
 public:
  Buffered(std::unique_ptr<RowSource> rows, int64_t size, int64_t seed, int64_t epoch)
      : rows_(std::move(rows)), size_(size), random_(RandomFor(seed, epoch)) {}

  absl::StatusOr<bool> Next(Row& row) override {
    while (!ended_ && std::ssize(buffer_) < size_) {
      LODE_ASSIGN_OR_RETURN(const bool more, rows_->Next(row));
      ended_ = !more;
      if (more) buffer_.push_back(std::move(row));
    }
    if (buffer_.empty()) return false;
    std::swap(buffer_[random_() % buffer_.size()], buffer_.back());
    row = std::move(buffer_.back());
    buffer_.pop_back();
    return true;
  }

 private:
  std::unique_ptr<RowSource> rows_;
  int64_t size_;
  std::mt19937_64 random_;
  std::vector<Row> buffer_;
  bool ended_ = false;
};

}  // namespace

std::vector<int64_t> ShuffledOrder(int64_t count, int64_t seed, int64_t epoch) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::mt19937_64 random = RandomFor(seed, epoch);
  // Not std::shuffle, whose order differs between standard libraries.
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[random() % (i + 1)]);
  return order;
}

absl::StatusOr<RowIndex> RowIndex::Of(const std::vector<Source>& sources, const RowSpec& spec) {
  RowIndex index;
  const std::atomic<bool> never = false;
  for (const Source& source : sources) {
    RowReader reader(source.file, spec, never);
    absl::StatusOr<bool> more;
    while ((more = reader.Next()).value_or(false)) {
      const size_t size = reader.text().size();
      LODE_REQUIRE(size <= UINT32_MAX && reader.line() <= UINT32_MAX, source.name,
                   " is too long to index; give ", spec.Spelled("shuffle_buffer"));
      index.rows.push_back({reader.offset(), CheckOf(reader.text()), static_cast<uint32_t>(size),
                            static_cast<uint32_t>(reader.line())});
    }
    LODE_RETURN_IF_ERROR(InContext(more.status(), source.name));
    index.ends.push_back(std::ssize(index.rows));
    index.layouts.push_back(reader.layout());
  }
  return index;
}

std::unique_ptr<RowSource> IndexedRows(const std::vector<Source>& sources, const RowIndex& index,
                                       std::vector<int64_t> order) {
  return std::make_unique<Indexed>(sources, index, std::move(order));
}

std::unique_ptr<RowSource> StreamedRows(const std::vector<Source>& sources, const RowSpec& spec,
                                        std::vector<int64_t> order, const std::atomic<bool>& stop) {
  return std::make_unique<Streamed>(sources, spec, std::move(order), stop);
}

std::unique_ptr<RowSource> ShuffledInBuffer(std::unique_ptr<RowSource> rows, int64_t size,
                                            int64_t seed, int64_t epoch) {
  return std::make_unique<Buffered>(std::move(rows), size, seed, epoch);
}

}  // namespace lode::data
