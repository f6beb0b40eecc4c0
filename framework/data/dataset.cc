#include "framework/data/dataset.h"

#include <glob.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <new>
#include <numeric>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "framework/base/status.h"
#include "framework/data/text_ids.h"

namespace lode::data {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kDefaultShuffleBuffer = 100'000;
// Past these, indexed files would not all stay open, or in the page cache. They are not taken from
// the machine, since the order of the rows must not depend on that.
constexpr size_t kMostIndexedFiles = 256;
constexpr uint64_t kMostIndexedBytes = 16'000'000'000;
constexpr int64_t kRowsReadAhead = 8192;

std::vector<std::string> FilesMatching(const std::string& pattern) {
  glob_t found = {};
  glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return files;
}

// Changes when one of them is written, replaced, added or removed.
std::string StampsOf(const std::vector<std::string>& files) {
  std::string stamps;
  for (const std::string& file : files) {
    std::error_code ignored;
    const auto written = fs::last_write_time(file, ignored).time_since_epoch().count();
    stamps += Cat(file, "/", SizeOfFile(file), "/", written, "/");
  }
  return stamps;
}

// Opens the files, and says whether they can all be indexed.
absl::StatusOr<bool> OpenForIndex(std::vector<Source>& sources) {
  uint64_t bytes = 0;
  for (Source& source : sources) {
    if (source.file == nullptr) {
      absl::StatusOr<std::shared_ptr<DataFile>> file = DataFile::Open(source.path);
      LODE_RETURN_IF_ERROR(InContext(file.status(), source.name));
      source.file = *std::move(file);
    }
    if (source.file->is_stream() || source.file->head().starts_with(kGzipMagic)) return false;
    bytes += source.file->size();
  }
  return bytes <= kMostIndexedBytes;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ListFiles(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code error;
    std::vector<std::string> found;
    if (path != "-" && fs::is_directory(path, error)) {
      for (fs::directory_iterator entry(path, error), end; !error && entry != end;
           entry.increment(error)) {
        const char first = entry->path().filename().string()[0];
        if (first != '.' && first != '_') found.push_back(entry->path());
      }
      LODE_REQUIRE(!error, "cannot list the folder '", path, "': ", error.message());
      LODE_REQUIRE(!found.empty(), "the folder '", path, "' has no data files");
    } else {
      found = path == "-" || fs::exists(path, error) ? std::vector{path} : FilesMatching(path);
      if (found.empty()) return Error(absl::StatusCode::kNotFound, "there is no file '", path, "'");
    }
    std::ranges::sort(found);
    for (const std::string& file : found) {
      LODE_REQUIRE(file == "-" || !fs::is_directory(file, error), "'", path, "' holds the folder '",
                   file, "'; name the files, with a pattern such as '*/*.csv'");
      files.push_back(file);
    }
  }
  return files;
}

absl::StatusOr<std::shared_ptr<const Dataset>> Dataset::Open(const std::vector<std::string>& paths,
                                                             RowSpec spec, const Batching& batching,
                                                             std::shared_ptr<DataFile> opened) {
  LODE_REQUIRE(batching.size > 0 && batching.shuffle_buffer.value_or(1) > 0,
               "a batch and a shuffle buffer need room for at least one row");
  LODE_REQUIRE(!paths.empty(), "there are no files to read");
  auto dataset = std::make_shared<Dataset>();
  dataset->spec_ = std::move(spec);
  dataset->batching_ = batching;
  const std::string& filter = dataset->spec_.options.filter;
  std::vector<Source>& sources = dataset->sources_;
  LODE_ASSIGN_OR_RETURN(const std::vector<std::string> files, ListFiles(paths));
  LODE_REQUIRE(std::ranges::count(files, "-") < 2, "standard input can be read only once");
  dataset->paths_ = paths;
  dataset->stamps_ = StampsOf(files);
  for (const std::string& path : files) {
    const std::string name = path == "-" ? "standard input" : path;
    Source& source = sources.emplace_back(
        Source{path, filter.empty() ? name : name + " after the pipe command", std::move(opened)});
    opened = nullptr;
    if (std::error_code ignored;
        source.file == nullptr && (path == "-" || !fs::is_regular_file(path, ignored))) {
      absl::StatusOr<std::shared_ptr<DataFile>> file = DataFile::Open(path, filter);
      LODE_RETURN_IF_ERROR(InContext(file.status(), name));
      source.file = *std::move(file);
    }
    if (source.file != nullptr && source.file->is_stream() && batching.rereads_pipes)
      LODE_RETURN_IF_ERROR(InContext(source.file->KeepCopy(), name));
  }
  if (batching.shuffle && !batching.shuffle_buffer && filter.empty() &&
      sources.size() <= kMostIndexedFiles) {
    LODE_ASSIGN_OR_RETURN(const bool can_index, OpenForIndex(sources));
    if (can_index) {
      LODE_ASSIGN_OR_RETURN(dataset->index_, RowIndex::Of(sources, dataset->spec_));
      return dataset;
    }
  }
  // Each pass opens a file for itself, so that passes may overlap.
  for (Source& source : sources) {
    if (source.file != nullptr && !source.file->is_stream() && source.path != "-")
      source.file = nullptr;
  }
  return dataset;
}

std::optional<int64_t> Dataset::size() const {
  return index_ ? std::optional(std::ssize(index_->rows)) : std::nullopt;
}

int64_t Dataset::BufferSize() const {
  return batching_.shuffle ? batching_.shuffle_buffer.value_or(kDefaultShuffleBuffer) : 1;
}

// Not their sizes, which change when a bad row is mended.
std::string Dataset::Fingerprint() const {
  std::string names;
  for (const Source& source : sources_) names += fs::path(source.path).filename().string() + '/';
  return Cat(static_cast<uint64_t>(HashId(Cat(names, BufferSize()))));
}

bool Dataset::IsIndexStale() const {
  return index_ && StampsOf(ListFiles(paths_).value_or(paths_)) != stamps_;
}

std::string Dataset::Where(absl::Span<const RowPlace> rows) const {
  constexpr size_t kShown = 16;
  if (rows.empty()) return sources_[0].name;
  std::string text;
  for (size_t i = 0; i < std::min(rows.size(), kShown); ++i) {
    if (i == 0 || rows[i].source != rows[i - 1].source) {
      const bool several = i + 1 < rows.size() && rows[i + 1].source == rows[i].source;
      text +=
          Cat(i > 0 ? "; " : "", sources_[rows[i].source].name, several ? ", lines " : ", line ");
    } else {
      text += ", ";
    }
    text += std::to_string(rows[i].line);
  }
  return rows.size() > kShown ? Cat(text, " and ", rows.size() - kShown, " more") : text;
}

std::unique_ptr<RowSource> Dataset::Rows(int64_t epoch, const std::atomic<bool>& stop) const {
  const int64_t seed = batching_.seed;
  if (index_) return IndexedRows(sources_, *index_, ShuffledOrder(*size(), seed, epoch));
  std::vector<int64_t> order = ShuffledOrder(std::ssize(sources_), seed, epoch);
  if (!batching_.shuffle) std::iota(order.begin(), order.end(), 0);
  std::unique_ptr<RowSource> rows = StreamedRows(sources_, spec_, std::move(order), stop);
  return batching_.shuffle ? ShuffledInBuffer(std::move(rows), BufferSize(), seed, epoch)
                           : std::move(rows);
}

Pass::Pass(std::shared_ptr<const Dataset> dataset, int64_t epoch, int64_t skipped)
    : dataset_(std::move(dataset)),
      depth_(std::clamp<int64_t>(kRowsReadAhead / dataset_->batching_.size, 4, 256)) {
  thread_ = std::thread([this, epoch, skipped] {
    absl::Status status;
    try {
      status = Produce(epoch, skipped);
    } catch (const std::bad_alloc&) {
      status = absl::ResourceExhaustedError("out of memory; use a smaller batch or shuffle buffer");
    }
    if (!status.ok()) Push({status});
    const std::lock_guard lock(mutex_);
    finished_ = true;
    changed_.notify_all();
  });
}

Pass::~Pass() {
  {
    const std::lock_guard lock(mutex_);
    stop_ = true;
    changed_.notify_all();
  }
  thread_.join();
}

absl::Status Pass::Produce(int64_t epoch, int64_t skipped) {
  const Batching& batching = dataset_->batching_;
  const auto is_open = [](const Source& source) { return source.file != nullptr; };
  const bool has_pipe = !dataset_->index_ && std::ranges::any_of(dataset_->sources_, is_open);
  LODE_REQUIRE(!has_pipe || !dataset_->pipe_in_use_.exchange(true),
               "a pipe cannot be read by two passes at once");
  const absl::Cleanup release = [&] { dataset_->pipe_in_use_ = false; };

  const std::unique_ptr<RowSource> source = dataset_->Rows(epoch, stop_);
  RowParser parser(dataset_->spec_);
  std::vector<Row> rows(1);
  for (int64_t i = 0; i < skipped && !stop_; ++i) {
    LODE_ASSIGN_OR_RETURN(const bool more, source->Next(rows[0]));
    if (!more) return absl::OkStatus();
  }
  // It takes one row more than a batch, to know whether that batch is the last.
  const size_t wanted = batching.size + (batching.serves ? 0 : 1);
  size_t count = 0;
  while (!stop_) {
    absl::StatusOr<bool> more = true;
    while (count < wanted) {
      if (count == rows.size()) rows.emplace_back();
      if (!(more = source->Next(rows[count])).value_or(false)) break;
      ++count;
    }
    const size_t size = std::min<size_t>(count, batching.size);
    const bool goes_on = more.value_or(false);
    if (size > 0 && (more.ok() || batching.serves || std::cmp_equal(size, batching.size)))
      LODE_RETURN_IF_ERROR(Parse(*source, {rows.data(), size}, more.ok() && !goes_on, parser));
    if (!goes_on) {
      parser.WarnOfUnnamedInput();
      return more.status();
    }
    if (count > size) std::swap(rows[0], rows[size]);
    count -= size;
  }
  return absl::OkStatus();
}

absl::Status Pass::Parse(RowSource& source, absl::Span<Row> rows, bool is_last, RowParser& parser) {
  const Batching& batching = dataset_->batching_;
  const auto push = [&](size_t begin, size_t end, absl::StatusOr<TensorMap> feeds) {
    Batch batch = {std::move(feeds), {}, is_last && !batching.serves};
    batch.rows.reserve(end - begin);
    for (size_t i = begin; i < end; ++i) batch.rows.push_back({rows[i].source, rows[i].line});
    Push(std::move(batch));
  };
  const auto start_of = [&](size_t share) { return rows.size() * share / batching.shares; };
  size_t pushed = 0;
  for (size_t i = start_of(batching.share); i < start_of(batching.share + 1); ++i) {
    Row& row = rows[i];
    LODE_RETURN_IF_ERROR(source.Load(row));
    absl::Status added =
        parser.Add(row.text, *row.layout, dataset_->sources_[row.source].name, row.line);
    if (added.ok()) continue;
    if (!batching.serves) return added;
    if (pushed < i) push(pushed, i, parser.Take(batching.pin_memory));
    push(i, i + 1, std::move(added));
    pushed = i + 1;
  }
  if (pushed == rows.size()) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(TensorMap feeds, parser.Take(batching.pin_memory));
  push(pushed, rows.size(), std::move(feeds));
  return absl::OkStatus();
}

void Pass::Push(Batch batch) {
  std::unique_lock lock(mutex_);
  ready_.push_back(std::move(batch));
  changed_.notify_all();
  // Once it is full it rests until half is used, so that few steps pay for waking it.
  if (ready_.size() >= depth_)
    changed_.wait(lock, [&] { return stop_ || ready_.size() <= depth_ / 2; });
}

bool Pass::IsReady() {
  const std::lock_guard lock(mutex_);
  return finished_ || !ready_.empty();
}

std::optional<Batch> Pass::Next(const std::function<bool()>& should_stop) {
  constexpr std::chrono::milliseconds kStopPeriod(50);
  std::unique_lock lock(mutex_);
  // By the system's clock, since waiting by the steady one needs a newer glibc than Lode's oldest.
  while (!changed_.wait_until(lock, std::chrono::system_clock::now() + kStopPeriod,
                              [&] { return finished_ || !ready_.empty(); })) {
    lock.unlock();
    if (should_stop && should_stop()) return Batch{absl::CancelledError("interrupted")};
    lock.lock();
  }
  if (ready_.empty()) return std::nullopt;
  std::optional<Batch> batch = std::move(ready_.front());
  ready_.pop_front();
  if (ready_.size() == depth_ / 2) changed_.notify_all();
  return batch;
}

}  // namespace lode::data
