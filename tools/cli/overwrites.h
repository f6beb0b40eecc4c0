// Keeps a command from writing over its own input, or one of its outputs over another.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tools/cli/commands.h"

namespace lode::cli {

// Paths count as the same through links and any other spelling. Nothing is written.
class OverwriteCheck {
 public:
  // Starts with the model's files, and those of --input and --eval.
  OverwriteCheck(const Flags& flags, const std::vector<std::filesystem::path>& model_files);

  // `what` completes "would overwrite", as in "the examples".
  void AddInputs(const char* what, const std::vector<std::filesystem::path>& files);

  absl::Status SparesInputs(const char* flag, const std::filesystem::path& path) const;

  // Each of these fails if it clashes with an input, or with an output that was added before.
  absl::Status AddOutput(const char* flag, const std::filesystem::path& path);
  absl::Status AddModel(const char* flag, const std::filesystem::path& prefix);
  // For a log, a trace or a drawing. It also spares arrays, which any request may name as a feed.
  absl::Status AddReport(const char* flag, const std::filesystem::path& path);
  // Add it last, as its data files have no names yet that a later output could be held against.
  absl::Status AddCheckpoint(const char* flag, const std::filesystem::path& prefix);

 private:
  struct Use {
    std::string what;
    std::filesystem::path path;  // Without links.
  };

  std::vector<Use> inputs_;
  std::vector<Use> outputs_;
};

// Whether they are the same file, or would be once it has been written.
bool SameFile(const std::filesystem::path& a, const std::filesystem::path& b);

}  // namespace lode::cli
