#include "tools/serve/service.h"

#include <unistd.h>

#include <fstream>
#include <new>
#include <string>
#include <vector>

#include "framework/base/status.h"
#include "tools/serve/protocol.h"

namespace lode::serve {
namespace {

HttpReply FailureReply(const absl::Status& error) {
  const int status = absl::IsInvalidArgument(error) || absl::IsOutOfRange(error) ? 400
                     : absl::IsResourceExhausted(error)                          ? 413
                     : absl::IsDeadlineExceeded(error)                           ? 504
                                                                                 : 500;
  return ErrorReply(status, std::string(error.message()));
}

HttpReply OutOfMemoryReply() {
  return ErrorReply(503, "the server is out of memory; try again, or use a smaller batch");
}

}  // namespace

std::optional<HttpReply> Service::Screen(const HttpRequest& head) {
  // A probe of the server's health seldom has a token, and learns nothing from the answer.
  const Route::Kind kind = Route::Of(head.target).kind;
  if (kind == Route::Kind::kLive || kind == Route::Kind::kReady) return std::nullopt;
  if (std::optional<HttpReply> refusal = access_.Refusal(head)) return refusal;
  if (head.content_encoding.empty() || head.content_encoding == "identity") return std::nullopt;
  return ErrorReply(415, "the server takes no compressed bodies; send it as it is");
}

void Service::Handle(const HttpRequest& request, Responder responder) try {
  if (std::optional<HttpReply> reply = Answer(request, responder))
    responder.answer(*std::move(reply));
} catch (const std::bad_alloc&) {
  responder.answer(OutOfMemoryReply());
}

void Service::Count(std::string_view target, int status, Clock::duration taken) {
  const Route route = Route::Of(target);
  const bool of_model = route.runs_model() && models_.contains(route.model);
  metrics_.Add(Metric::kRequests, of_model ? route.model : "", 1, std::to_string(status));
  if (of_model) {
    metrics_.Observe(Metric::kRequestSeconds, route.model,
                     std::chrono::duration<double>(taken).count());
  }
}

std::optional<HttpReply> Service::Answer(const HttpRequest& request, const Responder& responder) {
  using Kind = Route::Kind;
  const Route route = Route::Of(request.target);
  if (route.kind == Kind::kUnknown) {
    return ErrorReply(404,
                      "there is no such route; post to /v2/models/NAME/infer or /models/NAME/run, "
                      "or get /v2/models/NAME or /metrics");
  }
  const std::string method = route.runs_model() ? "POST" : "GET";
  if (method != (request.method == "HEAD" ? "GET" : request.method)) {
    HttpReply reply = ErrorReply(405, "this route takes " + method);
    reply.headers.emplace_back("Allow", method);
    return reply;
  }
  if (route.kind == Kind::kLive) return HttpReply{.body = "{\"live\": true}\n"};
  if (route.kind == Kind::kReady) return HttpReply{.body = "{\"live\": true, \"ready\": true}\n"};
  if (route.kind == Kind::kServer) return ServerMetadata();
  if (route.kind == Kind::kMetrics) return MetricsReply();

  const auto found = models_.find(route.model);
  if (found == models_.end()) {
    std::string known;
    for (const auto& [name, model] : models_) known += (known.empty() ? "'" : ", '") + name + "'";
    return ErrorReply(404, Cat("there is no model '", route.model, "'; the server has ", known));
  }
  if (route.version != "1") return ErrorReply(404, "a model has only the version 1");
  std::shared_ptr<const LoadedModel> model = found->second->current();
  if (route.kind == Kind::kModel) return ModelMetadata(model->interface);
  if (route.kind == Kind::kModelReady) return ModelReady(model->interface);
  return Infer(route, std::move(model), request, responder);
}

std::optional<HttpReply> Service::Infer(const Route& route,
                                        std::shared_ptr<const LoadedModel> model,
                                        const HttpRequest& request, const Responder& responder) {
  const Clock::time_point arrived = Clock::now();
  const Interface& interface = model->interface;  // The job keeps the model alive.
  const bool is_v2 = route.kind == Route::Kind::kInfer;
  absl::StatusOr<Inference> inference =
      is_v2 ? ReadInferRequest(request.body, request.json_length, interface)
            : ReadRunRequest(request.body, interface);
  if (!inference.ok()) return FailureReply(inference.status());

  Job job = {std::move(model), std::move(inference->feeds), responder.deadline};
  if (inference->timeout && arrived + *inference->timeout < job.deadline) {
    job.deadline = arrived + *inference->timeout;
    responder.bring_deadline_forward(job.deadline);
  }
  job.finish = [&interface, is_v2, wanted = std::move(inference->wanted),
                answer = responder.answer](const absl::StatusOr<std::vector<Tensor>>& results) {
    try {
      answer(!results.ok() ? FailureReply(results.status())
             : is_v2       ? InferReply(interface, wanted, *results)
                           : RunReply(interface, *results));
    } catch (const std::bad_alloc&) {
      answer(OutOfMemoryReply());
    }
  };
  if (dispatcher_.Submit(std::move(job))) return std::nullopt;
  return ErrorReply(429, "the model's queue is full; try again, or raise --max-queue");
}

HttpReply Service::MetricsReply() {
  int64_t pages[2] = {};
  std::ifstream("/proc/self/statm") >> pages[0] >> pages[1];
  metrics_.Set(Metric::kResidentBytes, static_cast<double>(pages[1] * sysconf(_SC_PAGESIZE)));
  metrics_.Set(Metric::kConnections, static_cast<double>(server_.connections()));
  return {.body = metrics_.Text(), .content_type = "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace lode::serve
