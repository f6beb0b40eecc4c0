// Lets requests of different lengths share a batch of a program that takes padded input.
//
// The program's own mask cannot be relied on to hide the added steps: nothing says which values
// mark padding, and a mask of -10000 does not hide them from a text that is all masked. So the
// program gets one more input, which holds 0 at a request's own steps and -infinity at the added
// ones. It is applied wherever steps meet: in a softmax, and in a sum. Any other op must give the
// same first steps whatever follows them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/analysis/batch_analysis.h"
#include "framework/program/program.h"

namespace lode::internal {

// Of float32, [examples, steps]. Where nothing was added, [1, 1] will do.
inline constexpr char kPaddingFeed[] = "lode.padding";

struct HiddenPadding {
  Program program;
  bool has_padding_feed = false;
  std::vector<uint32_t> axes_of_fetch;  // Bit i is set if axis i holds the steps.
  int64_t least_steps = 1;              // The program reads this many by their positions.
};

// The dense feeds that have one open size besides the batch's, and the axis of that.
std::map<std::string, int> PaddedFeeds(const Program& program);

// Fails with the op through which added steps could reach a result. The program must have no
// aliases, and must not mix examples.
absl::StatusOr<HiddenPadding> HidePadding(const Program& program, const BatchAnalysis& analysis);

}  // namespace lode::internal
