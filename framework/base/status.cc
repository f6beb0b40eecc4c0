#include "framework/base/status.h"

#include <iostream>
#include <locale>
#include <mutex>
#include <set>
#include <sstream>

namespace lode {

std::string internal::Print(std::initializer_list<Printable> parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  for (const Printable& part : parts) part.print(out, part.value);
  return std::move(out).str();
}

absl::Status internal::MakeStatus(absl::StatusCode code, std::initializer_list<Printable> parts) {
  return {code, Print(parts)};
}

void WarnOnce(const std::string& message) {
  static std::mutex mutex;
  static auto& given = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (given.insert(message).second) std::cerr << "lode: warning: " << message << '\n';
}

}  // namespace lode
