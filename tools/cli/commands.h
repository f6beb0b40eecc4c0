// The commands of the `lode` program. docs/cli.md is their manual.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "executor/options.h"
#include "framework/data/read_options.h"
#include "framework/io/model.h"
#include "tools/cli/formats/request_size.h"

namespace lode::cli {

struct TrainFlags {
  // The run then only evaluates or exports.
  bool takes_no_step() const { return epochs == 0 || steps == 0; }

  int64_t batch = 32;
  std::optional<int64_t> epochs;
  std::optional<int64_t> steps;
  bool no_shuffle = false;
  int64_t seed = 1;
  std::optional<int64_t> shuffle_buffer;
  std::vector<std::string> eval;
  int64_t eval_every = 0;
  std::string log;
  std::string checkpoint;
  int64_t checkpoint_every = 0;
  double checkpoint_seconds = 30;
  std::string scheduler_step;
  bool resume = false;
  bool distributed = false;
  std::string export_to;
  std::vector<std::string> export_fetch;
};

struct ServeFlags {
  std::vector<std::string> models;
  std::string host = "127.0.0.1";
  int port = 8000;
  std::string token_file;
  bool no_token = false;
  int workers = 0;
  int64_t max_batch = 64;
  int64_t max_queue = 512;
  int64_t max_connections = 1024;
  int64_t max_request_size = 64'000'000;
  double client_timeout = 30;
  double poll = 1;
};

// Those of all commands, as they were typed.
struct Flags {
  std::string model;
  bool json = false;
  LoadLimits load_limits;
  std::vector<std::string> op_libraries;

  // How to compile.
  std::vector<std::string> fetch;
  bool no_optimize = false;
  std::vector<std::string> skip_passes;
  std::string precision = "fp32";
  std::vector<std::string> keep_fp32;
  int threads = 0;
  std::string place = "cpu";
  std::vector<std::string> guards;
  bool strict = false;
  std::optional<int> assume_gpus;
  std::optional<int64_t> gpu_memory;
  RunLimits limits;
  std::optional<int> ranks;

  // The requests.
  std::string input;  // The first of `inputs`, and the only one unless they are data files.
  std::vector<std::string> inputs;
  data::ReadOptions read_options;
  int64_t rows_in_request = 1;
  std::vector<std::string> feeds;
  std::vector<std::string> lods;
  int64_t max_request_size = kMaxRequestSize;

  std::string out;
  bool against_reference = false;
  int repeat = 1;
  bool profile = false;
  std::string trace;
  bool text = false;
  bool program_only = false;
  std::vector<std::string> deltas;
  std::string rows;
  std::string since;
  TrainFlags train;
  ServeFlags serve;
};

// For a command that has already said what went wrong.
inline absl::Status AlreadyReported() { return {absl::StatusCode::kUnknown, ""}; }

absl::Status RunCommand(const Flags& flags);
absl::Status CheckCommand(const Flags& flags);
absl::Status InspectCommand(const Flags& flags);
absl::Status PlanCommand(const Flags& flags);
absl::Status GraphCommand(const Flags& flags);
absl::Status BenchCommand(const Flags& flags);
absl::Status ConvertCommand(const Flags& flags);
absl::Status ExportCommand(const Flags& flags);
absl::Status DeltaCommand(const Flags& flags);
absl::Status TrainCommand(const Flags& flags);
absl::Status ServeCommand(const Flags& flags);  // In tools/serve.

// Writes "lode: error: <message>" to standard error.
void PrintError(const absl::Status& error);

}  // namespace lode::cli
