// Writes one line of JSON.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "framework/tensor/tensor.h"

namespace lode::cli {

// The outermost object is open from the start, and closed with the line when the writer goes.
class JsonLine {
 public:
  explicit JsonLine(std::ostream& out);
  ~JsonLine();
  JsonLine(const JsonLine&) = delete;
  JsonLine& operator=(const JsonLine&) = delete;

  JsonLine& Key(std::string_view key);
  JsonLine& BeginObject() { return Begin('{', '}'); }
  JsonLine& BeginList() { return Begin('[', ']'); }
  JsonLine& End();

  JsonLine& String(std::string_view text);
  JsonLine& Bool(bool value);
  JsonLine& Integer(int64_t value);
  JsonLine& Real(double value);
  JsonLine& Strings(absl::Span<const std::string> texts);
  JsonLine& Integers(absl::Span<const int64_t> values);
  // As one flat list. A float has the fewest digits that read back as the same value.
  JsonLine& Elements(const Tensor& tensor);

 private:
  JsonLine& Begin(char open, char close);
  // Starts a key or a value.
  std::string& Next();

  std::ostream& out_;
  std::string text_;  // Not yet passed on.
  std::string closers_;
  bool needs_comma_ = false;
};

}  // namespace lode::cli
