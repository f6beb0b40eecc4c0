#include "tools/serve/route.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"

namespace lode::serve {
namespace {

std::string PercentDecoded(const std::string& text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() && absl::ascii_isxdigit(text[i + 1]) &&
        absl::ascii_isxdigit(text[i + 2])) {
      decoded += absl::HexStringToBytes(text.substr(i + 1, 2));
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

}  // namespace

Route Route::Of(std::string_view target) {
  std::string path(target.substr(0, target.find('?')));
  if (path.ends_with('/')) path.pop_back();
  if (path == "/v2/health/live") return {Kind::kLive};
  if (path == "/v2/health/ready") return {Kind::kReady};
  if (path == "/v2") return {Kind::kServer};
  if (path == "/metrics") return {Kind::kMetrics};
  const std::vector<std::string> parts = absl::StrSplit(path, '/');
  if (parts.size() == 4 && path.starts_with("/models/") && parts[3] == "run")
    return {Kind::kRun, PercentDecoded(parts[2])};
  if (!path.starts_with("/v2/models/")) return {};
  Route route = {Kind::kModel, PercentDecoded(parts[3])};
  size_t next = 4;
  if (parts.size() >= 6 && parts[4] == "versions") {
    route.version = parts[5];
    next = 6;
  }
  if (parts.size() == next) return route;
  if (parts.size() > next + 1 || (parts[next] != "ready" && parts[next] != "infer")) return {};
  route.kind = parts[next] == "ready" ? Kind::kModelReady : Kind::kInfer;
  return route;
}

}  // namespace lode::serve
