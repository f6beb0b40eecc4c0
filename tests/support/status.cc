#include "tests/support/status.h"

namespace lode::test {

testing::AssertionResult IsOk(const absl::Status& status) {
  return testing::AssertionResult(status.ok()) << status;
}

testing::AssertionResult FailsWith(const absl::Status& status, std::string_view text) {
  const bool found = std::string(status.message()).find(text) != std::string::npos;
  return testing::AssertionResult(!status.ok() && found)
         << "expected an error with \"" << text << "\", but got " << status;
}

}  // namespace lode::test
