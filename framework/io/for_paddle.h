// Where Lode's ops take or give more than Paddle 2.6's, a saved program spells the difference out.
#pragma once

#include "framework/program/program.h"

namespace lode {

// A block of `program` with the same meaning, in the form that Paddle 2.6 runs. A block that is in
// that form already stays as it is.
Block BlockForPaddle(const Program& program, int index);

}  // namespace lode
