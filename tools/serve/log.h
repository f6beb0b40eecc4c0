// The server's log, which is standard error.
#pragma once

#include <iostream>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "framework/base/status.h"

namespace lode::serve {

// Always one line: names in a model's files could otherwise forge lines, or steer a terminal.
template <class... Parts>
void Log(const Parts&... parts) {
  const std::string escaped = absl::Utf8SafeCHexEscape(Cat(parts...));
  std::cerr << "lode: " + absl::StrReplaceAll(escaped, {{"\\'", "'"}, {"\\\"", "\""}}) + "\n";
}

}  // namespace lode::serve
