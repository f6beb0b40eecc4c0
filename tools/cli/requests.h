// The requests that a command was given: those of --input, or one made of --feed and --lod.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <memory>
#include "executor/compare.h"
#include "executor/plan.h"
#include "framework/data/dataset.h"
#include "tools/cli/archive.h"
#include "tools/cli/commands.h"
#include "tools/cli/formats/json_tensor.h"
#include "tools/cli/formats/request_reader.h"

namespace lode::cli {

// A name under which the file that --input or --eval gives can be looked at.
std::string PathOfInput(const std::string& input);

absl::StatusOr<const VarDesc*> FindFeed(const Program& program, std::string_view name);

absl::StatusOr<TensorMap> FeedsOfRequest(Json request, const Program& program,
                                         const RequestFiles& files,
                                         int64_t max_size = kMaxRequestSize);

// Stands on one request at a time, so a stream of any length takes the same memory.
class Requests {
 public:
  // `program` says what dtypes and LoD levels nested lists stand for.
  // With the `plan` that will run them, they may also be the rows of data files.
  Requests(const Flags& flags, const Program& program, const Plan* plan = nullptr);

  // Moves to the next request. False at the end, or if the input fails, which status() then says.
  bool Next(absl::FunctionRef<void()> before_waiting = [] {});
  const absl::Status& status() const { return status_; }

  bool are_rows() const { return dataset_ != nullptr; }

  // The request's "name", or such as "line 3". Empty for flags.
  std::string Label() const;
  absl::StatusOr<TensorMap> Feeds();

  // The .npy files that the request names for its feeds.
  std::vector<std::filesystem::path> Files();

  // These need a request whose Feeds were read.
  absl::StatusOr<Tolerances> AllowedError() const;
  // One for each of `outputs`, which fill in what the request leaves out, such as a LoD.
  absl::StatusOr<std::vector<Tensor>> Expected(const std::vector<Tensor>& outputs);

 private:
  bool is_json() const { return !flags_.input.empty() && !archive_ && !are_rows(); }
  absl::Status Open(const Plan* plan);
  const std::vector<std::string>& output_names() const {
    return flags_.fetch.empty() ? program_.fetches : flags_.fetch;
  }
  absl::StatusOr<TensorMap> FeedsOfFlags();
  absl::StatusOr<Tensor> FeedOfFlag(const VarDesc& var, const std::string& value, int64_t room);
  absl::StatusOr<LoD> LoDOfFlags(const std::string& name);

  const Flags& flags_;
  const Program& program_;
  RequestFiles files_;
  std::optional<Archive> archive_;
  std::shared_ptr<const data::Dataset> dataset_;
  std::optional<data::Pass> pass_;
  std::optional<data::Batch> rows_;
  RequestReader reader_;
  RequestReader::Request request_;
  simdjson::dom::parser parser_;
  absl::StatusOr<Json> json_;
  absl::Status status_;
  bool lone_request_taken_ = false;
};

// Writes to standard error why a request failed.
void PrintRequestError(const std::string& label, const absl::Status& error);

}  // namespace lode::cli
