// For Lode's own bugs. An error that a user can cause is a Status instead.
#pragma once

#include <string>

#include "framework/base/status.h"

namespace lode::internal {

[[noreturn, gnu::cold]] void CheckFailed(const char* file, int line, const std::string& message);

}  // namespace lode::internal

// Aborts unless `condition` holds, with a message made of any further arguments.
#define LODE_CHECK(condition, ...)                                                             \
  do {                                                                                         \
    if (ABSL_PREDICT_FALSE(!(condition))) {                                                    \
      ::lode::internal::CheckFailed(__FILE__, __LINE__,                                        \
                                    ::lode::Cat(#condition __VA_OPT__(, ": ", ) __VA_ARGS__)); \
    }                                                                                          \
  } while (false)
