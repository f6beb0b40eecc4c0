#include "paddle_api/errors.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "pd_lode.h"

namespace lode::paddle_api {
namespace {

// Of a fixed size, so that running out of memory can be reported too.
thread_local char last_error[4096];
thread_local bool caller_checks_errors = false;

}  // namespace

void ClearLastError() noexcept { last_error[0] = '\0'; }

void SetLastError(const char* function, std::string_view message) noexcept {
  const int length = static_cast<int>(std::min(message.size(), sizeof last_error));
  std::snprintf(last_error, sizeof last_error, "%s: %.*s", function, length, message.data());
  // Paddle's clients know of no last error, and would otherwise fail with nothing to go by.
  if (!caller_checks_errors) std::fprintf(stderr, "lode: error: %s\n", last_error);
}

bool CallerChecksErrors() noexcept { return caller_checks_errors; }

}  // namespace lode::paddle_api

const char* PD_GetLastError() {
  const char* error = lode::paddle_api::last_error;
  return *error != '\0' ? error : nullptr;
}

PD_Bool PD_SetCallerChecksErrors(PD_Bool checks) {
  return std::exchange(lode::paddle_api::caller_checks_errors, checks != 0);
}
