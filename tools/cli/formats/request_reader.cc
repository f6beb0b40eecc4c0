#include "tools/cli/formats/request_reader.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "framework/base/status.h"

namespace lode::cli {
namespace {

constexpr char kBlanks[] = " \t\r";

// A line that lacks its closing brace looks like the first of several. Its sender may be waiting
// for the answer, so the next line is awaited only for this long.
constexpr int kPatienceMs = 1000;

std::string_view WithoutLeading(std::string_view text, const char* skipped) {
  return text.substr(std::min(text.find_first_not_of(skipped), text.size()));
}

bool StartsWithAny(std::string_view text, std::string_view characters) {
  return !text.empty() && characters.find(text[0]) != characters.npos;
}

// The position of the next of `wanted`, which includes the quote and the newline, outside strings.
// Gives the line's size if there is none, and npos if a string has no end.
size_t FindOutsideStrings(std::string_view line, size_t from, const char* wanted) {
  bool in_string = false;
  for (size_t at = from; at < line.size(); ++at) {
    at += std::strcspn(line.data() + at, in_string ? "\"\\\n" : wanted);
    if (at >= line.size()) break;
    if (line[at] == '"') {
      in_string = !in_string;
    } else if (in_string) {
      at += line[at] == '\\';
    } else if (line[at] != '\0') {
      return at;
    }
  }
  return in_string ? line.npos : line.size();
}

// Whether `line` is no part of the `unfinished` request before it, which must then be a bad one.
bool BeginsAnother(std::string_view line, std::string_view unfinished, bool indented,
                   bool after_indented_lines) {
  if (line[0] == '{') {
    if (line.find("\"feeds\"") != line.npos) return true;
    if (indented) return false;
    const bool value_is_due =
        StartsWithAny(unfinished.substr(unfinished.find_last_not_of(kBlanks)), "[,:");
    const bool is_lone_brace = WithoutLeading(line.substr(1), kBlanks).empty();
    const bool after_one_line = unfinished.find('\n') == unfinished.npos;
    return !value_is_due || (is_lone_brace && (after_indented_lines || after_one_line));
  }
  const bool may_be_json = StartsWithAny(line, "\"[]},:-0123456789") || line.starts_with("true") ||
                           line.starts_with("false") || line.starts_with("null");
  return !may_be_json && !indented && !after_indented_lines;
}

}  // namespace

absl::Status RequestReader::Open(const std::string& path, int64_t max_size,
                                 const data::DataFile* pipe) {
  max_size_ = max_size;
  return lines_.Open(path, max_size, pipe);
}

absl::StatusOr<std::optional<RequestReader::Request>> RequestReader::Next(
    absl::FunctionRef<void()> before_waiting) {
  for (SkipSeparators(); rest_.empty(); SkipSeparators()) {
    absl::Status too_long;
    LODE_ASSIGN_OR_RETURN(const bool more, NextLine(before_waiting, too_long));
    if (!too_long.ok()) return Request{too_long, lines_.line_number()};
    if (more) continue;
    if (list_line_ == 0) return std::nullopt;
    return Request{Invalid("the list that begins here has no end, so the input may be truncated"),
                   std::exchange(list_line_, 0)};
  }
  Request request = {.text = rest_,
                     .line = lines_.line_number(),
                     .index_on_line = begun_on_line_++,
                     .begin = lines_.OffsetOf(rest_)};
  int64_t depth = 0;
  request.text = rest_[0] == '{' ? TakeUpToClosingBrace(depth) : TakeOtherValue();
  request.end = request.begin + request.text->size();
  if (depth > 0) LODE_RETURN_IF_ERROR(ReadFurtherLines(request, depth, before_waiting));
  return request;
}

absl::StatusOr<bool> RequestReader::NextLine(absl::FunctionRef<void()> before_waiting,
                                             absl::Status& too_long) {
  rest_ = {};
  begun_on_line_ = 0;
  const absl::StatusOr<std::optional<std::string_view>> line = lines_.Next(before_waiting);
  if (absl::IsResourceExhausted(line.status())) {
    too_long = line.status();
    return true;
  }
  LODE_RETURN_IF_ERROR(line.status());
  if (!*line) return false;
  rest_ = WithoutLeading(**line, kBlanks);
  indent_ = (*line)->size() - rest_.size();
  return true;
}

void RequestReader::SkipSeparators() {
  while (!(rest_ = WithoutLeading(rest_, " \t\r,")).empty()) {
    const std::string_view after = WithoutLeading(rest_.substr(1), kBlanks);
    if (list_line_ != 0 && rest_[0] == ']') {
      list_line_ = 0;
    } else if (list_line_ == 0 && rest_[0] == '[' && (after.empty() || after[0] == '{')) {
      list_line_ = lines_.line_number();
    } else {
      return;
    }
    rest_ = after;
  }
}

std::string_view RequestReader::Take(size_t size) {
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(taken.size());
  return taken;
}

// Something that is no request: one entry of a list, or else the rest of the line.
std::string_view RequestReader::TakeOtherValue() {
  if (list_line_ == 0) return Take(rest_.size());
  size_t at = 0;
  for (int64_t depth = 0; (at = FindOutsideStrings(rest_, at, "[]{},\"\n")) < rest_.size(); ++at) {
    if (depth <= 0 && at > 0 && (rest_[at] == ',' || rest_[at] == ']')) break;
    if (rest_[at] != ',') depth += rest_[at] == '[' || rest_[at] == '{' ? 1 : -1;
  }
  return Take(at);
}

// Takes the whole line if `depth` is still above zero at its end.
std::string_view RequestReader::TakeUpToClosingBrace(int64_t& depth) {
  size_t at = 0;
  for (; (at = FindOutsideStrings(rest_, at, "{}\"\n")) < rest_.size(); ++at) {
    depth += rest_[at] == '{' ? 1 : -1;
    if (depth > 0) continue;
    // Anything but another request, or the end of the list, shows that this brace came too early.
    const std::string_view after = WithoutLeading(rest_.substr(at + 1), " \t\r,");
    if (after.empty() || after[0] == '{' || list_line_ != 0) return Take(at + 1);
    return Take(rest_.size());
  }
  // No string spans lines, so a lone line that ends in one is finished. In a longer request the
  // other lines must still be passed over.
  if (at == rest_.npos && begun_on_line_ > 0) depth = 0;
  return Take(rest_.size());
}

absl::Status RequestReader::ReadFurtherLines(Request& request, int64_t depth,
                                             absl::FunctionRef<void()> before_waiting) {
  joined_ = *request.text;
  const size_t own_indent = indent_;
  bool may_be_whole = !WithoutLeading(request.text->substr(1), kBlanks).empty();
  bool has_indented_lines = false;
  absl::Status too_long;
  while (depth > 0 && (!may_be_whole || lines_.GoesOnWithin(kPatienceMs, before_waiting))) {
    LODE_ASSIGN_OR_RETURN(const bool more, NextLine(before_waiting, too_long));
    if (!more) break;
    if (rest_.empty()) continue;  // The line was too long.
    const bool indented = indent_ > own_indent;
    if (BeginsAnother(rest_, joined_, indented, has_indented_lines)) break;
    has_indented_lines |= indented;
    may_be_whole = has_indented_lines && !indented && rest_[0] == '}';
    const uint64_t offset = lines_.OffsetOf(rest_);
    const std::string_view part = TakeUpToClosingBrace(depth);
    request.end = offset + part.size();
    if (joined_.size() + part.size() >= max_size_) {
      too_long.Update(Error(absl::StatusCode::kResourceExhausted, "the request has more than ",
                            max_size_, " bytes", kRaiseRequestSize));
    }
    if (!too_long.ok()) joined_.clear();
    joined_.append("\n").append(part);
  }
  if (depth > 0 && list_line_ == request.line) list_line_ = 0;  // It was cut off with its request.
  request.text = too_long.ok() ? absl::StatusOr<std::string_view>(joined_) : too_long;
  return absl::OkStatus();
}

std::string PositionText(int64_t line, int64_t index_on_line) {
  const std::string text = "line " + std::to_string(line);
  return index_on_line == 0 ? text : text + ", request " + std::to_string(index_on_line + 1);
}

}  // namespace lode::cli
