// What a PD_Config holds.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "executor/options.h"
#include "framework/io/model.h"

struct PD_Config {
  struct Buffers {
    std::string program;
    std::string params;
  };

  // The model, as it is served.
  absl::StatusOr<lode::Model> Load() const;

  std::string folder;
  std::string program_file;
  std::string params_file;
  bool from_memory = false;
  std::shared_ptr<const Buffers> buffers;  // Null once they have been released.

  lode::CompileOptions options;
  // The first setting that was refused without the caller's knowing.
  absl::Status refusal;

  // Only the getters observe these.
  std::vector<std::string> passes;
  int32_t pool_mb = 100;
  bool valid = true;
  bool fc_padding = true;
  bool ir_optim = true;
  bool memory_optim = false;
  bool new_ir = false;
  bool new_executor = false;
  bool mkldnn = false;
  bool mkldnn_int8 = false;
  bool cudnn = false;
  bool multi_stream = false;
  bool profile = false;
  bool quiet = false;
};
