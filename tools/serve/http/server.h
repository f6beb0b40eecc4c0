// An HTTP/1.1 server, which bounds what any client can make it hold or wait for.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "tools/serve/http/message.h"

namespace lode::serve {

struct HttpLimits {
  int64_t body_size = 0;
  int64_t connections = 0;
  Clock::duration client_time = {};  // To send a request, to read a reply, or to stay idle.
  Clock::duration deadline = {};     // From a request's last byte to its answer.
};

// None unless `host` is an IP address.
std::optional<bool> IsLoopback(const std::string& host);

class HttpServer {
 public:
  // Port 0 is any free one.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Listen(const std::string& host, int port,
                                                            const HttpLimits& limits);
  virtual ~HttpServer() = default;

  virtual std::string url() const = 0;
  virtual int64_t connections() const = 0;  // Any thread may ask.

  // Serves until SIGTERM or SIGINT, and then until all that was accepted has its answer. The server
  // must outlive the Responders that it gives out.
  virtual void Run(HttpHandler& handler, absl::FunctionRef<void()> when_ready) = 0;
};

}  // namespace lode::serve
