#include "framework/base/check.h"

#include <cstdlib>
#include <iostream>

namespace lode::internal {

void CheckFailed(const char* file, int line, const std::string& message) {
  std::cerr << "lode: " << file << ':' << line << ": check failed: " << message << '\n';
  std::abort();
}

}  // namespace lode::internal
