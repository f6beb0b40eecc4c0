// What the path of a request asks for.
#pragma once

#include <string>
#include <string_view>

namespace lode::serve {

struct Route {
  enum class Kind { kUnknown, kLive, kReady, kServer, kMetrics, kModel, kModelReady, kInfer, kRun };

  static Route Of(std::string_view target);
  bool runs_model() const { return kind == Kind::kInfer || kind == Kind::kRun; }

  Kind kind = Kind::kUnknown;
  std::string model = {};
  std::string version = "1";
};

}  // namespace lode::serve
