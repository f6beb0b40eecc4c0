// What the benchmark programs share.
#pragma once

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <utility>

#include "absl/status/statusor.h"

namespace lode {

inline void Check(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << "The benchmark failed: " << status.message() << '\n';
  std::exit(1);
}

template <class T>
T Check(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

template <class Round>
double MillisecondsPerCall(int calls, const Round& round) {
  round();  // Warms up.
  const auto start = std::chrono::steady_clock::now();
  round();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  return time.count() / calls;
}

}  // namespace lode
