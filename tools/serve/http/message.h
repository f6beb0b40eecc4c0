// HTTP's requests and replies, as far as the server looks at them.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lode::serve {

using Clock = std::chrono::steady_clock;

// With the binary tensor extension, the number of bytes of JSON that start the body.
inline constexpr char kJsonLengthHeader[] = "Inference-Header-Content-Length";

struct HttpRequest {
  std::string method;
  std::string target;
  std::string host;
  std::string authorization;
  std::string content_encoding;
  std::string json_length;
  std::string body;
};

struct HttpReply {
  int status = 200;
  std::string body = {};
  const char* content_type = "application/json";
  std::vector<std::pair<const char*, std::string>> headers = {};
};

// {"error": message}.
HttpReply ErrorReply(int status, std::string_view message);

// Any thread may call these. A request that has no answer by its deadline gets a 504, and a later
// answer is dropped.
struct Responder {
  Clock::time_point deadline;
  std::function<void(HttpReply)> answer;
  std::function<void(Clock::time_point)> bring_deadline_forward;
};

class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // May refuse a request before its body is read.
  virtual std::optional<HttpReply> Screen(const HttpRequest& head) = 0;
  // Must not wait. It is called on several threads.
  virtual void Handle(const HttpRequest& request, Responder responder) = 0;
  // Is told of every reply. The target is empty if no request could be read.
  virtual void Count(std::string_view target, int status, Clock::duration taken) = 0;
};

}  // namespace lode::serve
