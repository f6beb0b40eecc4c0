// The requests that a command was given: the lines of --input, or one made of --feed and --lod.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "executor/compare.h"
#include "tools/cli/commands.h"
#include "tools/cli/formats/json_tensor.h"
#include "tools/cli/formats/line_reader.h"

namespace lode::cli {

// What the names of files in the requests of `file` are relative to.
std::filesystem::path FolderOfRequests(const std::filesystem::path& file);

absl::StatusOr<TensorMap> FeedsOfRequest(Json request, const Program& program,
                                         const std::filesystem::path& folder,
                                         int64_t max_size = kMaxRequestSize);

// Stands on one request at a time, so a stream of any length takes the same memory.
class Requests {
 public:
  // `program` says what dtypes and LoD levels nested lists stand for.
  Requests(const Flags& flags, const Program& program);

  // Moves to the next request. False at the end, or if the input fails, which status() then says.
  bool Next(absl::FunctionRef<void()> before_waiting = [] {});
  const absl::Status& status() const { return status_; }

  // The request's "name", or such as "line 3". Empty for flags.
  std::string Label() const;
  absl::StatusOr<TensorMap> Feeds();

  // These need a line whose Feeds were read.
  absl::StatusOr<Tolerances> AllowedError() const;
  // One for each of `outputs`, which fill in what the line leaves out, such as a LoD.
  absl::StatusOr<std::vector<Tensor>> Expected(const std::vector<Tensor>& outputs) const;

 private:
  absl::StatusOr<TensorMap> FeedsOfFlags();
  absl::StatusOr<Tensor> FeedOfFlag(const VarDesc& var, const std::string& value, int64_t room);
  absl::StatusOr<LoD> LoDOfFlags(const std::string& name);

  const Flags& flags_;
  const Program& program_;
  std::filesystem::path folder_;
  LineReader lines_;
  simdjson::dom::parser parser_;
  absl::StatusOr<Json> line_;
  absl::Status status_;
  bool flags_taken_ = false;
};

// Writes to standard error why a request failed.
void PrintRequestError(const std::string& label, const absl::Status& error);

}  // namespace lode::cli
