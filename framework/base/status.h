// Public API: the macros that pass an error on. The functions that make errors are Lode's own.
#pragma once

#include <initializer_list>
#include <ostream>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace lode {
namespace internal {

// Anything with an operator<<, with its type erased so that each message costs little code.
struct Printable {
  template <class T>
  explicit Printable(const T& printed)
      : value(&printed), print([](std::ostream& out, const void* erased) {
          out << *static_cast<const T*>(erased);
        }) {}
  const void* value;
  void (*print)(std::ostream&, const void*);
};

[[gnu::cold]] std::string Print(std::initializer_list<Printable> parts);
[[gnu::cold]] absl::Status MakeStatus(absl::StatusCode code,
                                      std::initializer_list<Printable> parts);

}  // namespace internal

// Joins anything that can be streamed: text, numbers, shapes, dtypes, places.
template <class... Parts>
std::string Cat(const Parts&... parts) {
  return internal::Print({internal::Printable(parts)...});
}

template <class... Parts>
absl::Status Error(absl::StatusCode code, const Parts&... parts) {
  return internal::MakeStatus(code, {internal::Printable(parts)...});
}

template <class... Parts>
absl::Status Invalid(const Parts&... parts) {
  return Error(absl::StatusCode::kInvalidArgument, parts...);
}

// Puts "<parts>: " before the message of an error.
template <class... Parts>
absl::Status InContext(const absl::Status& status, const Parts&... parts) {
  return status.ok() ? status : Error(status.code(), parts..., ": ", status.message());
}

// Writes "lode: warning: <message>" to standard error, the first time that it is given.
void WarnOnce(const std::string& message);

}  // namespace lode

// Returns an InvalidArgument error made of the remaining arguments unless `condition` holds.
#define LODE_REQUIRE(condition, ...)                                           \
  do {                                                                         \
    if (ABSL_PREDICT_FALSE(!(condition))) return ::lode::Invalid(__VA_ARGS__); \
  } while (false)

#define LODE_RETURN_IF_ERROR(...)                                                        \
  do {                                                                                   \
    if (absl::Status lode_status = (__VA_ARGS__); ABSL_PREDICT_FALSE(!lode_status.ok())) \
      return lode_status;                                                                \
  } while (false)

#define LODE_JOIN_TOKENS_(a, b) a##b
#define LODE_JOIN_TOKENS(a, b) LODE_JOIN_TOKENS_(a, b)
#define LODE_ASSIGN_OR_RETURN_(result, target, ...)             \
  auto result = (__VA_ARGS__);                                  \
  if (ABSL_PREDICT_FALSE(!result.ok())) return result.status(); \
  target = *std::move(result)
#define LODE_ASSIGN_OR_RETURN(target, ...) \
  LODE_ASSIGN_OR_RETURN_(LODE_JOIN_TOKENS(lode_result_, __COUNTER__), target, __VA_ARGS__)
