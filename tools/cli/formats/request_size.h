// The limit on a request: on its text, and again on its arrays with its other tensors.
#pragma once

#include <cstdint>

namespace lode::cli {

inline constexpr int64_t kMaxRequestSize = 256'000'000;  // Unless the flag says otherwise.
inline constexpr char kRaiseRequestSize[] = "; use a smaller batch, or raise --max-request-size";

}  // namespace lode::cli
