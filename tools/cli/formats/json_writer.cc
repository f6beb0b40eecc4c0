#include "tools/cli/formats/json_writer.h"

#include <simdjson.h>

#include <charconv>
#include <cmath>

#include "absl/strings/str_format.h"

namespace lode::cli {
namespace {

template <class T>
void AppendNumber(T value, std::string& to) {
  if constexpr (std::is_floating_point_v<T>) {
    if (!std::isfinite(value)) {
      to += std::isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"";
      return;
    }
  }
  char digits[32];
  const std::string_view text(digits, std::to_chars(digits, std::end(digits), value).ptr);
  to += text;
  // Read as an integer, -0 would lose its sign and a large value might not fit.
  if (std::is_floating_point_v<T> && text.find('.') == text.npos && text.find('e') == text.npos) {
    to += ".0";
  }
}

}  // namespace

JsonLine::JsonLine(std::ostream& out) : out_(out) { BeginObject(); }

JsonLine::~JsonLine() {
  while (!closers_.empty()) End();
  text_ += '\n';
  out_ << text_ << std::flush;
}

JsonLine& JsonLine::Key(std::string_view key) {
  String(key).text_ += ": ";
  needs_comma_ = false;
  return *this;
}

JsonLine& JsonLine::Begin(char open, char close) {
  Next() += open;
  closers_ += close;
  needs_comma_ = false;
  return *this;
}

JsonLine& JsonLine::End() {
  text_ += closers_.back();
  closers_.pop_back();
  needs_comma_ = true;
  return *this;
}

JsonLine& JsonLine::String(std::string_view text) {
  // Names from a file may be any bytes, but JSON must be Unicode: those are taken as Latin-1.
  const bool unicode = simdjson::validate_utf8(text.data(), text.size());
  Next() += '"';
  for (const unsigned char byte : text) {
    if (byte < ' ' || (byte >= 0x80 && !unicode)) {
      absl::StrAppendFormat(&text_, "\\u%04x", byte);
      continue;
    }
    if (byte == '"' || byte == '\\') text_ += '\\';
    text_ += static_cast<char>(byte);
  }
  text_ += '"';
  return *this;
}

JsonLine& JsonLine::Bool(bool value) {
  Next() += value ? "true" : "false";
  return *this;
}

JsonLine& JsonLine::Integer(int64_t value) {
  AppendNumber(value, Next());
  return *this;
}

JsonLine& JsonLine::Real(double value) {
  AppendNumber(value, Next());
  return *this;
}

JsonLine& JsonLine::Strings(absl::Span<const std::string> texts) {
  BeginList();
  for (const std::string& text : texts) String(text);
  return End();
}

JsonLine& JsonLine::Integers(absl::Span<const int64_t> values) {
  BeginList();
  for (const int64_t value : values) Integer(value);
  return End();
}

JsonLine& JsonLine::Elements(const Tensor& tensor) {
  BeginList();
  VisitDType(tensor.dtype(), [&]<class T>(T) {
    for (const T value : tensor.values<T>()) {
      if constexpr (std::is_same_v<T, bool>) {
        Bool(value);
      } else if constexpr (std::is_integral_v<T>) {
        Integer(value);
      } else if constexpr (std::is_same_v<T, double>) {
        Real(value);
      } else {
        AppendNumber<float>(value, Next());
      }
    }
  });
  return End();
}

std::string& JsonLine::Next() {
  constexpr size_t kChunkBytes = 1 << 16;
  if (text_.size() >= kChunkBytes) {
    out_ << text_;
    text_.clear();
  }
  if (needs_comma_) text_ += ", ";
  needs_comma_ = true;
  return text_;
}

}  // namespace lode::cli
