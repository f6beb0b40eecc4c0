// Keeps two runs of `lode train` from writing the same checkpoint at once.
#pragma once

#include <filesystem>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "framework/io/file.h"

namespace lode::cli {

// A lock on a hidden file beside the checkpoint. The system releases it if the process is killed.
class Claim {
 public:
  // Fails if another process has one. The folder must exist.
  static absl::StatusOr<std::unique_ptr<Claim>> Make(const std::filesystem::path& prefix);

  Claim(std::filesystem::path path, OpenFile file)
      : path_(std::move(path)), file_(std::move(file)) {}
  ~Claim() { std::remove(path_.c_str()); }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

 private:
  std::filesystem::path path_;
  OpenFile file_;
};

}  // namespace lode::cli
