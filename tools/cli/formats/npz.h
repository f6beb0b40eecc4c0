// NumPy's .npz files: zip archives of .npy files, stored or compressed.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/tensor/tensor.h"

namespace lode::cli {

class NpzFile {
 public:
  // Whether it is a file that begins as a zip archive does.
  static bool Seems(const std::string& path);
  static absl::StatusOr<NpzFile> Open(const std::string& path);

  // Sorted, and without ".npy".
  std::vector<std::string> Names() const;
  bool Has(const std::string& name) const { return positions_.contains(name); }
  // As ReadNpy.
  absl::StatusOr<Tensor> Read(const std::string& name, std::optional<DType> dtype, int64_t room);

 private:
  struct Closer {
    void operator()(void* archive) const;
  };

  std::unique_ptr<void, Closer> archive_;
  std::map<std::string, std::pair<uint64_t, uint64_t>> positions_;  // As minizip gives them.
};

}  // namespace lode::cli
