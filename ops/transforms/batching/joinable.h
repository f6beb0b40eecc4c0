// Proves that a program's requests can be joined, and finds out how.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/analysis/dependencies.h"
#include "framework/op/batch_rule.h"
#include "framework/program/program.h"
#include "ops/transforms/batching/shares.h"

namespace lode::internal {

struct Joinable {
  struct Feed {
    VarDesc var;
    int axis = kNoAxis;  // Without one it is a setting, which all of a batch must share.
    int steps_axis = kNoAxis;
  };
  struct Fetch {
    std::string name;
    int axis = kNoAxis;
    int lod_level = 0;
    uint32_t steps_axes = 0;
  };

  static absl::StatusOr<Joinable> Of(const Program& program, std::vector<std::string> fetches);

  Program program;
  std::vector<Feed> feeds;  // Those that the fetches need.
  VariableNames accepted;   // All that a request may give.
  std::vector<Fetch> fetches;
  Shares shares;
  bool has_padding_feed = false;
  int64_t least_steps = 1;
  std::string why_lengths_must_match;
};

}  // namespace lode::internal
