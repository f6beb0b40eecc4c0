// An .npz file as the input of a command. Each array is named after a feed, or is "arr_N" for the
// Nth feed. Arrays named "NAME.lod", or "NAME.lod0" and so on, hold offsets, outermost level first.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/program/program.h"
#include "tools/cli/formats/npz.h"

namespace lode::cli {

class Archive {
 public:
  // "-" is standard input, which must be a file. None if the input is no archive.
  static absl::StatusOr<std::optional<Archive>> Open(const std::string& input, int64_t max_size);

  // Passes over arrays that are named after `outputs` and no feed.
  absl::StatusOr<TensorMap> Feeds(const Program& program, const std::vector<std::string>& outputs);

  // The array that is named after an output, with its LoD if it has none of its own.
  absl::StatusOr<Tensor> Expected(const std::string& name, const Tensor& output);

 private:
  Archive(NpzFile file, int64_t max_size) : file_(std::move(file)), max_size_(max_size) {}

  // The array whose offsets `name` holds, or "" if it is not such an array.
  std::string OwnerOfOffsets(const std::string& name) const;
  absl::StatusOr<Tensor> Read(const std::string& name, const VarDesc& like, int64_t& room);

  NpzFile file_;
  int64_t max_size_;
};

}  // namespace lode::cli
