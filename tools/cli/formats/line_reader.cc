#include "tools/cli/formats/line_reader.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "framework/base/status.h"
#include "framework/io/content.h"

namespace lode::cli {

LineReader::~LineReader() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status LineReader::Open(const std::string& path, int64_t max_line,
                              const data::DataFile* pipe) {
  path_ = path;
  max_line_ = max_line;
  if (pipe != nullptr) {
    buffer_ = pipe->head();
    descriptor_ = dup(pipe->descriptor());
    return descriptor_ >= 0 ? CheckIsNoArchive() : CannotRead();
  }
  // Requests, and mistakes in them, can begin as programs in text do.
  if (const Content content = path == "-" ? Content::kOther : ContentOfFile(path);
      content != Content::kOther && content != Content::kTextProgram &&
      content != Content::kPirProgram) {
    return WrongFile(path, "requests in JSON, or an .npz file");
  }
  descriptor_ = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  return descriptor_ >= 0 ? absl::OkStatus() : CannotRead();
}

absl::StatusOr<std::optional<std::string_view>> LineReader::Next(
    absl::FunctionRef<void()> before_waiting) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  while (true) {
    const size_t end = buffer_.find('\n', searched_);
    if (end == std::string::npos) {
      if (ended_) return std::nullopt;
      if (skipping_) {
        // Or a sparse file, or a device, would be skipped for ever.
        LODE_REQUIRE(buffer_.find('\0', line_begin_) == std::string::npos, "'", path_,
                     "' is not text; expected requests in JSON");
        line_begin_ = buffer_.size();
      } else if (buffer_.size() - line_begin_ > max_line_) {
        skipping_ = true;
        return TooLong();
      }
      LODE_RETURN_IF_ERROR(Fill(before_waiting));
      continue;
    }
    std::string_view line(buffer_.data() + line_begin_, end - line_begin_);
    line_begin_ = searched_ = end + 1;
    if (std::exchange(skipping_, false)) continue;
    if (line.size() > max_line_) return TooLong();
    ++line_number_;
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    if (line.find_first_not_of(" \t\r") != line.npos) return line;
  }
}

bool LineReader::GoesOnWithin(int milliseconds, absl::FunctionRef<void()> before_waiting) {
  pollfd input = {descriptor_, POLLIN};
  if (ended_ || line_begin_ < buffer_.size() || poll(&input, 1, /*timeout=*/0) != 0) return true;
  before_waiting();
  return poll(&input, 1, milliseconds) != 0;
}

absl::Status LineReader::Fill(absl::FunctionRef<void()> before_waiting) {
  buffer_.erase(0, line_begin_);
  passed_ += line_begin_;
  line_begin_ = 0;
  searched_ = buffer_.size();
  if (pollfd input = {descriptor_, POLLIN}; poll(&input, 1, /*timeout=*/0) != 1) {
    before_waiting();
    poll(&input, 1, /*timeout=*/-1);  // A parent may have left the pipe non-blocking.
  }
  char chunk[1 << 16];
  const ssize_t count = read(descriptor_, chunk, sizeof chunk);
  if (count < 0) return errno == EINTR || errno == EAGAIN ? absl::OkStatus() : CannotRead();
  buffer_.append(chunk, count);
  LODE_RETURN_IF_ERROR(CheckIsNoArchive());
  ended_ = count == 0;
  if (ended_) buffer_ += '\n';  // The last line may lack its own.
  return absl::OkStatus();
}

absl::Status LineReader::CheckIsNoArchive() const {
  LODE_REQUIRE(passed_ > 0 || !buffer_.starts_with(kZipMagic),
               "an .npz file cannot be read from a pipe; give --input the file's name");
  return absl::OkStatus();
}

absl::Status LineReader::TooLong() {
  ++line_number_;
  return Error(absl::StatusCode::kResourceExhausted, "the line has more than ", max_line_, " bytes",
               kRaiseRequestSize);
}

absl::Status LineReader::CannotRead() const {
  return Invalid("cannot read requests from '", path_, "': ", std::strerror(errno));
}

}  // namespace lode::cli
