#include "framework/io/file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <random>

#include "framework/base/status.h"
#include "framework/io/folder.h"

namespace lode {
namespace {

constexpr std::string_view kTemporaryPrefix = ".lode-";
constexpr char kTemporarySuffix[] = ".tmp";

std::error_code LastError() { return {errno, std::generic_category()}; }

// Gives the owner, group and access list of the first predecessor, and the mode that they all
// allow. The file starts as private, so a step that the system refuses cannot open it to anyone.
void InheritPermissions(int descriptor, const std::vector<std::filesystem::path>& predecessors) {
  struct stat first = {};
  if (stat(predecessors[0].c_str(), &first) != 0) return;
  mode_t mode = first.st_mode & ACCESSPERMS;
  for (const std::filesystem::path& path : predecessors) {
    if (struct stat each = {}; stat(path.c_str(), &each) == 0) mode &= each.st_mode;
  }
  if (fchown(descriptor, first.st_uid, first.st_gid) != 0 &&
      fchown(descriptor, static_cast<uid_t>(-1), first.st_gid) != 0) {
    mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;  // Another group may do only what anyone could.
  }
  constexpr char kAccessList[] = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = getxattr(predecessors[0].c_str(), kAccessList, list.data(), list.size());
  if (size <= 0) {
    fremovexattr(descriptor, kAccessList);  // The folder may have given it one.
  } else if (fsetxattr(descriptor, kAccessList, list.data(), size, 0) != 0) {
    mode &= ~S_IRWXG;
  }
  fchmod(descriptor, mode);
}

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

absl::StatusOr<InputFile> InputFile::FromMemory(std::string_view bytes) {
  std::FILE* file =
      fmemopen(const_cast<char*>(bytes.empty() ? "" : bytes.data()), bytes.size(), "rb");
  LODE_REQUIRE(file != nullptr, "cannot read it: ", LastError().message());
  return InputFile(file, bytes.size());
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

std::filesystem::path TemporaryFolder(const char* otherwise) {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr ? chosen : otherwise;
}

OpenFile CreateUnnamedFile(const std::filesystem::path& folder) {
  std::string name = folder / ".lode-unnamed-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  unlink(name.c_str());
  return OpenFile(fdopen(descriptor, "w+b"));
}

absl::Status CheckPrefix(const std::filesystem::path& prefix) {
  LODE_REQUIRE(prefix.has_filename(), "'", prefix.string(),
               "' names no file; give a prefix such as ", (prefix / "model").string());
  return absl::OkStatus();
}

bool IsDescriptor(const std::filesystem::path& path) {
  const std::filesystem::path folder = path.parent_path();
  return folder == "/dev" || folder == "/dev/fd" || folder == "/proc/self/fd";
}

bool IsStream(const std::filesystem::path& path) {
  std::error_code ignored;
  return IsDescriptor(path) || std::filesystem::is_other(path, ignored);
}

OutputFile::OutputFile(std::filesystem::path path, std::vector<std::filesystem::path> predecessors)
    : path_(std::move(path)), changed_folders_{path_.parent_path()} {
  if (IsStream(path_)) {
    file_.reset(std::fopen(path_.c_str(), "abe"));
    Check(file_ != nullptr);
    return;
  }
  std::error_code ignored;
  while (changed_folders_.back().has_relative_path() &&
         !std::filesystem::exists(changed_folders_.back(), ignored)) {
    changed_folders_.push_back(changed_folders_.back().parent_path());
  }
  if (path_.has_parent_path()) std::filesystem::create_directories(path_.parent_path(), error_);
  // Renaming would find this out too, but after other files of a set have been replaced.
  if (std::filesystem::is_directory(path_, ignored)) {
    error_ = std::make_error_code(std::errc::is_a_directory);
  }
  predecessors.insert(predecessors.begin(), path_);
  std::erase_if(predecessors, [&](const std::filesystem::path& file) {
    return !std::filesystem::is_regular_file(file, ignored);
  });
  while (!error_ && file_ == nullptr) CreateTemporary(predecessors);
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) std::remove(temporary_.c_str());
}

bool OutputFile::IsTemporary(const std::filesystem::path& path) {
  const std::string stem = path.stem();
  return path.extension() == kTemporarySuffix && stem.starts_with(kTemporaryPrefix) &&
         stem.find_first_not_of("0123456789-", kTemporaryPrefix.size()) == std::string::npos;
}

// Leaves `file_` null, with no error, if another try is needed.
void OutputFile::CreateTemporary(const std::vector<std::filesystem::path>& predecessors) {
  std::random_device entropy;
  const std::filesystem::path name =
      path_.parent_path() / Cat(kTemporaryPrefix, entropy(), "-", entropy(), kTemporarySuffix);
  const int descriptor = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                              predecessors.empty() ? DEFFILEMODE : S_IRUSR | S_IWUSR);
  Check(descriptor >= 0);
  if (error_) return;
  temporary_ = name;
  file_.reset(fdopen(descriptor, "wb"));
  Check(file_ != nullptr);
  // The lock keeps RemoveLeftovers away, unless that has come first.
  flock(descriptor, LOCK_EX);
  if (!error_ && access(name.c_str(), F_OK) != 0) {
    file_.reset();
  } else if (!predecessors.empty()) {
    InheritPermissions(descriptor, predecessors);
  }
}

void OutputFile::Write(const void* bytes, size_t size) {
  if (!error_ && size > 0) Check(std::fwrite(bytes, size, 1, file_.get()) == 1);
}

absl::Status OutputFile::Flush() {
  if (!error_) Check(std::fflush(file_.get()) == 0);
  return Outcome();
}

absl::Status OutputFile::Sync() {
  synced_ = true;
  if (Flush().ok() && !temporary_.empty()) Check(fsync(fileno(file_.get())) == 0);
  return Outcome();
}

absl::Status OutputFile::Commit() {
  LODE_RETURN_IF_ERROR(Flush());
  if (temporary_.empty()) return absl::OkStatus();
  // A network file system may report a failed write only on closing, and the lock must outlast it.
  Check(close(dup(fileno(file_.get()))) == 0);
  if (!error_) std::filesystem::rename(temporary_, path_, error_);
  LODE_RETURN_IF_ERROR(Outcome());
  temporary_.clear();
  if (synced_) std::ranges::for_each(changed_folders_, SyncFolder);
  return absl::OkStatus();
}

void OutputFile::Check(bool succeeded) {
  if (!succeeded && !error_) error_ = LastError();
}

absl::Status OutputFile::Outcome() const {
  LODE_REQUIRE(!error_, "cannot write ", path_.string(), ": ", error_.message());
  return absl::OkStatus();
}

}  // namespace lode
