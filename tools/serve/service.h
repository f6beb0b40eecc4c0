// Answers each route.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "tools/serve/access.h"
#include "tools/serve/dispatcher.h"
#include "tools/serve/http/server.h"
#include "tools/serve/metrics.h"
#include "tools/serve/route.h"
#include "tools/serve/watched_model.h"

namespace lode::serve {

class Service final : public HttpHandler {
 public:
  Service(Access access, const Models& models, Dispatcher& dispatcher, Metrics& metrics,
          const HttpServer& server)
      : access_(std::move(access)),
        models_(models),
        dispatcher_(dispatcher),
        metrics_(metrics),
        server_(server) {}

  std::optional<HttpReply> Screen(const HttpRequest& head) override;
  void Handle(const HttpRequest& request, Responder responder) override;
  void Count(std::string_view target, int status, Clock::duration taken) override;

 private:
  // These give no reply if a worker will.
  std::optional<HttpReply> Answer(const HttpRequest& request, const Responder& responder);
  std::optional<HttpReply> Infer(const Route& route, std::shared_ptr<const LoadedModel> model,
                                 const HttpRequest& request, const Responder& responder);
  HttpReply MetricsReply();

  const Access access_;
  const Models& models_;
  Dispatcher& dispatcher_;
  Metrics& metrics_;
  const HttpServer& server_;
};

}  // namespace lode::serve
