// Keeps errors and exceptions from crossing the C API.
#pragma once

#include <exception>
#include <new>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "framework/base/status.h"

namespace lode::paddle_api {

void ClearLastError() noexcept;
void SetLastError(const char* function, std::string_view message) noexcept;
bool CallerChecksErrors() noexcept;

// Runs the body of an API function, which returns a Status or a StatusOr. Gives that value, or else
// an empty one. For a Status it says whether there was success.
template <class Body>
auto Guard(const char* function, const Body& body) noexcept {
  using Result = decltype(body());
  const auto attempt = [&](const auto& keep) {
    ClearLastError();
    try {
      if (const absl::Status status = keep(body()); !status.ok())
        SetLastError(function, std::string(status.message()));
    } catch (const std::bad_alloc&) {
      SetLastError(function, "out of host memory");
    } catch (const std::exception& error) {
      SetLastError(function, error.what());
    }
  };
  if constexpr (std::is_same_v<Result, absl::Status>) {
    bool ok = false;
    attempt([&](absl::Status status) {
      ok = status.ok();
      return status;
    });
    return ok;
  } else {
    typename Result::value_type value = {};
    attempt([&](Result result) {
      if (result.ok()) value = std::move(*result);
      return result.status();
    });
    return value;
  }
}

// As Guard, for a function whose first argument is `object`. The body takes a reference to that.
template <class Object, class Body>
auto GuardWith(const char* function, Object* object, const Body& body) noexcept {
  return Guard(function, [&]() -> decltype(body(*object)) {
    LODE_REQUIRE(object != nullptr, "its first argument is NULL; see whether making that failed");
    return body(*object);
  });
}

// The same for a body that returns a plain value.
template <class Object, class Body>
auto Query(const char* function, Object* object, const Body& body) noexcept {
  return GuardWith(function, object,
                   [&](Object& self) { return absl::StatusOr<decltype(body(self))>(body(self)); });
}

inline const char* OrEmpty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace lode::paddle_api
