// Assertions on absl::Status and StatusOr.
#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "framework/base/status.h"

namespace lode::test {

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }
template <class T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

testing::AssertionResult IsOk(const absl::Status& status);
// Whether it is an error whose message contains `text`.
testing::AssertionResult FailsWith(const absl::Status& status, std::string_view text);

// The value. An error throws, which ends the test as a failure.
template <class T>
T Must(absl::StatusOr<T> result) {
  return std::move(result).value();
}

}  // namespace lode::test

#define ASSERT_OK(...) ASSERT_TRUE(::lode::test::IsOk(::lode::test::StatusOf(__VA_ARGS__)))
#define EXPECT_OK(...) EXPECT_TRUE(::lode::test::IsOk(::lode::test::StatusOf(__VA_ARGS__)))
#define EXPECT_ERROR(result, text) \
  EXPECT_TRUE(::lode::test::FailsWith(::lode::test::StatusOf(result), text))
