#include "framework/io/file.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "framework/base/status.h"

namespace lode {
namespace {

std::error_code LastError() { return {errno, std::generic_category()}; }

}  // namespace

absl::StatusOr<InputFile> InputFile::Open(const std::filesystem::path& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  LODE_REQUIRE(error != std::errc::not_supported, "it is a pipe or a device; expected a file");
  if (!error) {
    if (std::FILE* file = std::fopen(path.c_str(), "rbe")) return InputFile(file, size);
    error = LastError();
  }
  return Error(error == std::errc::no_such_file_or_directory ? absl::StatusCode::kNotFound
                                                             : absl::StatusCode::kInvalidArgument,
               "cannot read it: ", error.message());
}

absl::Status InputFile::Expect(uint64_t bytes) const {
  if (bytes <= remaining_) return absl::OkStatus();
  return Error(absl::StatusCode::kDataLoss, "the file is truncated: ", bytes,
               " more bytes are needed, but it has ", remaining_, " left of ", size_,
               "; copy or download it again");
}

absl::Status InputFile::Seek(uint64_t offset) {
  remaining_ = size_;
  LODE_RETURN_IF_ERROR(Expect(offset));
  LODE_REQUIRE(fseeko(file_.get(), static_cast<off_t>(offset), SEEK_SET) == 0,
               "cannot read it: ", LastError().message());
  remaining_ -= offset;
  return absl::OkStatus();
}

absl::Status InputFile::Read(void* to, uint64_t bytes) {
  LODE_RETURN_IF_ERROR(Expect(bytes));
  LODE_REQUIRE(bytes == 0 || std::fread(to, bytes, 1, file_.get()) == 1, "cannot read it: ",
               std::feof(file_.get()) != 0 ? "it became shorter" : LastError().message());
  remaining_ -= bytes;
  return absl::OkStatus();
}

absl::StatusOr<std::string> InputFile::ReadString(uint64_t bytes) {
  LODE_RETURN_IF_ERROR(Expect(bytes));
  std::string text(bytes, '\0');
  LODE_RETURN_IF_ERROR(Read(text.data(), bytes));
  return text;
}

uint64_t SizeOfFile(const std::filesystem::path& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  return error ? 0 : size;
}

absl::Status CheckPrefix(const std::filesystem::path& prefix) {
  LODE_REQUIRE(prefix.has_filename(), "'", prefix.string(),
               "' names no file; give a prefix such as ", (prefix / "model").string());
  return absl::OkStatus();
}

OutputFile::OutputFile(std::filesystem::path path, const std::filesystem::path& temporary)
    : path_(std::move(path)) {
  static std::atomic<int> count = 0;
  if (path_.has_parent_path()) std::filesystem::create_directories(path_.parent_path(), error_);
  // Renaming would find this out too, but after other files of a set have been replaced.
  if (std::error_code ignored; std::filesystem::is_directory(path_, ignored)) {
    error_ = std::make_error_code(std::errc::is_a_directory);
  }
  if (error_) return;
  temporary_ = !temporary.empty()
                   ? temporary
                   : path_.parent_path() / Cat(".lode-", getpid(), "-", count++, ".tmp");
  file_.reset(std::fopen(temporary_.c_str(), "wbxe"));
  Check(file_ != nullptr);
  if (error_) temporary_.clear();
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) std::remove(temporary_.c_str());
}

void OutputFile::Write(const void* bytes, size_t size) {
  if (!error_ && size > 0) Check(std::fwrite(bytes, size, 1, file_.get()) == 1);
}

void OutputFile::Sync() {
  if (!error_) Check(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0);
}

absl::Status OutputFile::Close() {
  if (file_ != nullptr) Check(std::fclose(file_.release()) == 0);
  LODE_REQUIRE(!error_, "cannot write ", path_.string(), ": ", error_.message());
  return absl::OkStatus();
}

absl::Status OutputFile::Commit() {
  LODE_RETURN_IF_ERROR(Close());
  std::filesystem::rename(temporary_, path_, error_);
  if (!error_) temporary_.clear();
  return Close();
}

void OutputFile::Check(bool succeeded) {
  if (!succeeded && !error_) error_ = LastError();
}

}  // namespace lode
