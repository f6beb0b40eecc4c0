#include "tools/serve/access.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "framework/base/status.h"
#include "tools/serve/http/server.h"

namespace lode::serve {
namespace {

// Takes as long wherever the two differ, so that the time tells nothing of the token.
bool IsToken(const std::string& given, const std::string& token) {
  size_t difference = given.size() ^ token.size();
  for (size_t i = 0; i < given.size(); ++i)
    difference |= static_cast<unsigned char>(given[i] ^ token[i % token.size()]);
  return difference == 0;
}

// A web page can point its own name at 127.0.0.1, and then read replies. Its requests bear that
// name.
bool NamesThisMachine(const std::string& host) {
  const std::string name = absl::AsciiStrToLower(
      host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':')));
  return name.empty() || name == "localhost" || IsLoopback(name).has_value();
}

}  // namespace

absl::StatusOr<Access> Access::FromFlags(const cli::ServeFlags& flags, bool on_loopback) {
  Access access;
  access.open_ = flags.no_token;
  if (flags.no_token) return access;
  const char* variable = std::getenv("LODE_TOKEN");
  if (flags.token_file.empty() && variable == nullptr) {
    LODE_REQUIRE(on_loopback, "other machines can reach ", flags.host,
                 ", so give a token with --token-file or LODE_TOKEN, or say --no-token");
    return access;
  }
  std::string text = variable != nullptr ? variable : "";
  if (!flags.token_file.empty()) {
    char line[4096] = {};
    std::ifstream file(flags.token_file);
    LODE_REQUIRE(file.getline(line, sizeof line), flags.token_file,
                 ": cannot read a token from its first line");
    text = line;
  }
  access.token_ = std::string(absl::StripAsciiWhitespace(text));
  LODE_REQUIRE(!access.token_.empty() && std::ranges::all_of(access.token_, absl::ascii_isgraph),
               flags.token_file.empty() ? "LODE_TOKEN" : flags.token_file,
               " must hold a token, of printable ASCII with no spaces");
  return access;
}

std::optional<HttpReply> Access::Refusal(const HttpRequest& head) const {
  if (token_.empty()) {
    if (open_ || NamesThisMachine(head.host)) return std::nullopt;
    return ErrorReply(403,
                      "the header Host must be localhost or an IP address, unless the server has a "
                      "token or was started with --no-token");
  }
  constexpr absl::string_view kScheme = "Bearer ";
  if (absl::StartsWithIgnoreCase(head.authorization, kScheme) &&
      IsToken(head.authorization.substr(kScheme.size()), token_)) {
    return std::nullopt;
  }
  HttpReply reply = ErrorReply(401, "send the server's token as 'Authorization: Bearer TOKEN'");
  reply.headers.emplace_back("WWW-Authenticate", "Bearer");
  return reply;
}

}  // namespace lode::serve
