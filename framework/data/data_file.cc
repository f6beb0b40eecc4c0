#include "framework/data/data_file.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <utility>

#include "framework/base/status.h"

namespace lode::data {
namespace {

constexpr size_t kChunkSize = 1 << 16;
constexpr int kStopPeriodMs = 50;

absl::Status CannotRead() { return Invalid("cannot read it: ", std::strerror(errno)); }

absl::Status CannotCopy() {
  return Invalid("cannot copy it to a temporary file, for the next pass: ", std::strerror(errno),
                 "; set TMPDIR to a folder that has room");
}

bool HasInput(int descriptor, int milliseconds) {
  pollfd input = {descriptor, POLLIN};
  return poll(&input, 1, milliseconds) == 1;
}

}  // namespace

absl::StatusOr<std::shared_ptr<DataFile>> DataFile::Open(const std::string& path,
                                                         const std::string& filter) {
  auto file = std::make_shared<DataFile>();
  file->descriptor_ = path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                  : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat facts = {};
  if (file->descriptor_ < 0 || fstat(file->descriptor_, &facts) != 0) return CannotRead();
  file->is_stream_ = !S_ISREG(facts.st_mode);
  if (!file->is_stream_) {
    file->start_ = lseek(file->descriptor_, 0, SEEK_CUR);
    file->size_ = facts.st_size;
    LODE_RETURN_IF_ERROR(file->Peek(0).status());
  }
  if (!filter.empty()) LODE_RETURN_IF_ERROR(file->StartFilter(filter));
  return file;
}

DataFile::DataFile() = default;

DataFile::~DataFile() {
  if (gzip_ != nullptr) inflateEnd(gzip_.get());
  if (descriptor_ >= 0) close(descriptor_);
  if (filter_ != 0) {
    // The shell's own children end when they next write to the closed pipe.
    kill(filter_, SIGKILL);
    waitpid(filter_, nullptr, 0);
  }
}

// The file is the command's standard input, so its name never meets the shell.
absl::Status DataFile::StartFilter(const std::string& command) {
  // A command may stop reading early, and the shell then gives gzip the status 141.
  const std::string line = head_.starts_with(kGzipMagic)
                               ? "{ gzip -dc || [ $? = 141 ]; } | (" + command + "\n)"
                               : command;
  int ends[2] = {};
  if (pipe2(ends, O_CLOEXEC) != 0) return CannotRead();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, descriptor_, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  // Python ignores this signal, but the command must end when its reader has gone.
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &broken_pipe);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  const char* arguments[] = {"bash", "-o", "pipefail", "-c", line.c_str(), nullptr};
  const int error =
      posix_spawnp(&filter_, "bash", &actions, &attributes, const_cast<char**>(arguments), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  close(std::exchange(descriptor_, ends[0]));
  is_stream_ = true;
  head_.clear();
  if (error != 0) filter_ = 0;
  LODE_REQUIRE(error == 0, "cannot start bash for the pipe command: ", std::strerror(error));
  return absl::OkStatus();
}

absl::Status DataFile::FinishFilter() {
  if (filter_ == 0) return absl::OkStatus();
  int result = 0;
  while (waitpid(filter_, &result, 0) < 0 && errno == EINTR) {
  }
  filter_ = 0;
  LODE_REQUIRE(!WIFSIGNALED(result), "the pipe command was ended by signal ", WTERMSIG(result));
  LODE_REQUIRE(WEXITSTATUS(result) == 0, "the pipe command failed with exit status ",
               WEXITSTATUS(result), "; see what it printed");
  return absl::OkStatus();
}

absl::StatusOr<size_t> DataFile::ReadSource(char* to, size_t size, uint64_t offset) {
  ssize_t count = 0;
  do {
    count = is_stream_ ? read(descriptor_, to, size)
                       : pread(descriptor_, to, size, static_cast<off_t>(start_ + offset));
  } while (count < 0 && errno == EINTR);
  if (count < 0) return CannotRead();
  ended_ = is_stream_ && count == 0;
  if (ended_) LODE_RETURN_IF_ERROR(FinishFilter());
  return count;
}

absl::StatusOr<bool> DataFile::Peek(int milliseconds) {
  if (ended_ || (is_stream_ && !HasInput(descriptor_, milliseconds))) return false;
  std::string chunk(kChunkSize, '\0');
  LODE_ASSIGN_OR_RETURN(const size_t count, ReadSource(chunk.data(), kChunkSize, head_.size()));
  head_.append(chunk, 0, count);
  return count > 0;
}

absl::StatusOr<size_t> DataFile::ReadStored(char* to, size_t size, const std::atomic<bool>& stop) {
  size_t count = 0;
  if (position_ < head_.size()) {
    count = head_.copy(to, size, position_);
  } else if (const uint64_t at = position_ - head_.size(); at < copied_) {
    count = std::min<uint64_t>(size, copied_ - at);
    if (pread(fileno(copy_.get()), to, count, static_cast<off_t>(at)) != ssize_t(count))
      return CannotRead();
  } else if (!ended_) {
    while (is_stream_ && !stop && !HasInput(descriptor_, kStopPeriodMs)) {
    }
    if (stop) return absl::CancelledError();
    LODE_ASSIGN_OR_RETURN(count, ReadSource(to, size, position_));
    if (copy_ != nullptr) {
      if (std::fwrite(to, 1, count, copy_.get()) != count || std::fflush(copy_.get()) != 0)
        return CannotCopy();
      copied_ += count;
    }
  }
  position_ += count;
  return count;
}

absl::StatusOr<size_t> DataFile::Inflate(char* to, size_t size, const std::atomic<bool>& stop) {
  z_stream& gzip = *gzip_;
  gzip.next_out = reinterpret_cast<Bytef*>(to);
  gzip.avail_out = size;
  while (true) {
    if (gzip.avail_in > 0 || in_member_) {
      const int result = inflate(&gzip, Z_NO_FLUSH);
      LODE_REQUIRE(result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR,
                   "its gzip data is damaged: ", gzip.msg != nullptr ? gzip.msg : zError(result));
      in_member_ = result != Z_STREAM_END;
      if (!in_member_) inflateReset(&gzip);  // Gzipped files may be joined end to end.
      if (gzip.avail_out < size) return size - gzip.avail_out;
      if (gzip.avail_in > 0) continue;
    }
    LODE_ASSIGN_OR_RETURN(gzip.avail_in, ReadStored(packed_.data(), packed_.size(), stop));
    gzip.next_in = reinterpret_cast<Bytef*>(packed_.data());
    if (gzip.avail_in > 0) continue;
    LODE_REQUIRE(!in_member_, "its gzip data ends too early, so the file is truncated");
    return 0;
  }
}

absl::StatusOr<size_t> DataFile::Read(char* to, size_t size, const std::atomic<bool>& stop) {
  // Its first byte tells, since no text begins with that.
  while (is_stream_ && head_.empty() && !ended_) {
    if (stop) return absl::CancelledError();
    LODE_RETURN_IF_ERROR(Peek(kStopPeriodMs).status());
  }
  if (!head_.starts_with(kGzipMagic[0])) return ReadStored(to, size, stop);
  if (gzip_ == nullptr) {
    constexpr int kGzipWrapper = 16;
    gzip_ = std::make_unique<z_stream>();
    packed_.resize(kChunkSize);
    if (inflateInit2(gzip_.get(), MAX_WBITS + kGzipWrapper) != Z_OK)
      return absl::ResourceExhaustedError("out of memory");
  }
  return Inflate(to, size, stop);
}

absl::Status DataFile::ReadAt(uint64_t offset, char* to, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        pread(descriptor_, to + done, size - done, static_cast<off_t>(start_ + offset + done));
    if (count < 0 && errno != EINTR) return CannotRead();
    LODE_REQUIRE(count != 0, "cannot read it: the file has become shorter");
    done += std::max<ssize_t>(count, 0);
  }
  return absl::OkStatus();
}

absl::Status DataFile::KeepCopy() {
  copy_ = CreateUnnamedFile(TemporaryFolder());
  return copy_ != nullptr ? absl::OkStatus() : CannotCopy();
}

absl::Status DataFile::Rewind() {
  LODE_REQUIRE(!is_stream_ || position_ == 0 || copy_ != nullptr,
               "a pipe can be read only once; save it as a file");
  position_ = 0;
  in_member_ = false;
  if (gzip_ != nullptr) inflateEnd(gzip_.get());
  gzip_.reset();
  return absl::OkStatus();
}

}  // namespace lode::data
