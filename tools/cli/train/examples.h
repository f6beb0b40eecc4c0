// A file of examples, one request a line, that can be read in any order.
#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "framework/io/file.h"
#include "tools/cli/formats/json_tensor.h"

namespace lode::cli {

// Holds only where each line is, so the file may be larger than memory.
class Examples {
 public:
  // A pipe, or "-", is copied to a temporary file. `program` must outlive the result.
  static absl::StatusOr<Examples> Open(const std::string& path, const Program& program,
                                       int64_t max_request_size);

  int64_t size() const { return std::ssize(lines_); }

  // Joins the examples, counted from 0, into one value for each of `feeds`. Errors name the line.
  absl::StatusOr<TensorMap> Batch(absl::Span<const int64_t> examples,
                                  const std::vector<VarDesc>& feeds);

  // Such as "train.jsonl, lines 3, 8, 12".
  std::string Where(absl::Span<const int64_t> examples) const;

 private:
  struct Line {
    int64_t number;
    uint64_t offset;
    uint64_t size;
  };

  Examples(std::string path, const Program& program, int64_t max_request_size)
      : path_(std::move(path)), program_(&program), max_request_size_(max_request_size) {}
  absl::StatusOr<TensorMap> Read(const Line& line);

  std::string path_;
  const Program* program_;
  int64_t max_request_size_;
  std::unique_ptr<std::FILE, internal::FileCloser> file_;
  std::vector<Line> lines_;
  std::string text_;
  simdjson::dom::parser parser_;
};

}  // namespace lode::cli
