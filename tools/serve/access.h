// Who may use the server.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "tools/cli/commands.h"
#include "tools/serve/http/message.h"

namespace lode::serve {

class Access {
 public:
  // Fails if other machines could connect, and the flags neither give a token nor decline one.
  static absl::StatusOr<Access> FromFlags(const cli::ServeFlags& flags, bool on_loopback);

  std::optional<HttpReply> Refusal(const HttpRequest& head) const;

 private:
  std::string token_;
  bool open_ = false;
};

}  // namespace lode::serve
