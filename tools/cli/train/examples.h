// A file of examples that can be read in any order.
#pragma once

#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "framework/data/data_file.h"
#include "framework/io/file.h"
#include "tools/cli/formats/json_tensor.h"

namespace lode::cli {

// Each request is an example. It holds only where each one is, so the file may be larger than
// memory. An .npz file is held whole, and its examples are its rows, or its sequences.
class Examples {
 public:
  // A pipe, or "-", is copied to a temporary file. `program` must outlive the result.
  static absl::StatusOr<Examples> Open(const std::string& path, const Program& program,
                                       int64_t max_request_size, const data::DataFile* pipe);

  int64_t size() const { return size_; }

  // Joins the examples, counted from 0, into one value for each of `feeds`. Errors name the line.
  absl::StatusOr<TensorMap> Batch(absl::Span<const int64_t> examples,
                                  const std::vector<VarDesc>& feeds);

  // Such as "train.jsonl, lines 3, 8, 12".
  std::string Where(absl::Span<const int64_t> examples) const;

 private:
  struct Extent {
    int64_t line;
    uint64_t offset;
    uint64_t size;
  };

  Examples(std::string path, const Program& program, int64_t max_request_size)
      : path_(std::move(path)), program_(&program), max_request_size_(max_request_size) {}
  absl::Status FindRequests(const data::DataFile* pipe);
  absl::Status CountRows();
  absl::StatusOr<TensorMap> Read(int64_t example);
  // An example is known by its line, unless some share one.
  const char* noun() const { return by_line_ ? "line" : "example"; }
  int64_t NumberOf(int64_t example) const {
    return by_line_ ? extents_[example].line : example + 1;
  }

  std::string path_;
  const Program* program_;
  int64_t max_request_size_;
  int64_t size_ = 0;
  bool by_line_ = false;
  std::optional<TensorMap> arrays_;  // Of an .npz file.
  RequestFiles files_{path_};
  OpenFile file_;
  std::vector<Extent> extents_;
  std::string text_;
  simdjson::dom::parser parser_;
};

}  // namespace lode::cli
