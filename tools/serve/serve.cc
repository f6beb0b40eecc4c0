// `lode serve`. docs/serving.md is its manual.
#include <simdjson.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <iostream>
#include <new>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "framework/base/parallel.h"
#include "framework/base/status.h"
#include "tools/cli/commands.h"
#include "tools/serve/log.h"
#include "tools/serve/service.h"

namespace lode::serve {
namespace {

constexpr double kDefaultDeadlineSeconds = 30;

Clock::duration Seconds(double seconds) {
  constexpr double kLongest = 1e9;  // The clock cannot count much further.
  return std::chrono::duration_cast<Clock::duration>(
      std::chrono::duration<double>(std::min(seconds, kLongest)));
}

absl::StatusOr<Models> OpenModels(const cli::Flags& flags, Metrics& metrics) {
  Models models;
  for (const std::string& argument : flags.serve.models) {
    auto model = std::make_unique<WatchedModel>(argument, flags, metrics);
    const std::string name = model->name();
    LODE_REQUIRE(!name.empty() && simdjson::validate_utf8(name), argument,
                 " has no name in UTF-8; give it one, as NAME=PATH");
    LODE_REQUIRE(models.emplace(name, std::move(model)).second, "two models are named '", name,
                 "'; give one another name, as NAME=PATH");
  }
  for (const auto& [name, model] : models) LODE_RETURN_IF_ERROR(model->Open());
  return models;
}

// A GPU needs a second one, which stages the next batch while the first waits for its results.
int DefaultWorkers(const cli::Flags& flags, const Models& models) {
  constexpr int kAll = 1024;
  const bool uses_gpu = std::ranges::any_of(
      models, [](const auto& model) { return model.second->current()->plan.uses_gpu(); });
  return uses_gpu ? 2 : std::max(UsableThreads(kAll) / UsableThreads(flags.threads), 1);
}

void Watch(const Models& models, double period, const std::future<void>& stop) {
  while (period > 0 && stop.wait_for(Seconds(period)) == std::future_status::timeout) {
    try {
      for (const auto& [name, model] : models) model->Poll();
    } catch (const std::bad_alloc&) {
      std::cerr << "lode: out of memory while looking at the models' files\n";
    }
  }
}

absl::Status Serve(const cli::Flags& flags) {
  const cli::ServeFlags& own = flags.serve;
  const std::string host = own.host == "localhost" ? "127.0.0.1" : own.host;
  const std::optional<bool> on_loopback = IsLoopback(host);
  LODE_REQUIRE(on_loopback, "--host is '", host, "', but must be an IP address, such as 0.0.0.0");
  LODE_ASSIGN_OR_RETURN(Access access, Access::FromFlags(own, *on_loopback));
  std::signal(SIGPIPE, SIG_IGN);  // Whoever reads the log may go away.
  const HttpLimits limits = {own.max_request_size, own.max_connections, Seconds(own.client_timeout),
                             Seconds(flags.limits.timeout.value_or(kDefaultDeadlineSeconds))};
  LODE_ASSIGN_OR_RETURN(const std::unique_ptr<HttpServer> server,
                        HttpServer::Listen(host, own.port, limits));

  Metrics metrics;
  LODE_ASSIGN_OR_RETURN(const Models models, OpenModels(flags, metrics));
  const int workers = own.workers > 0 ? own.workers : DefaultWorkers(flags, models);
  Dispatcher dispatcher({workers, own.max_batch, own.max_queue}, metrics);
  Service service(std::move(access), models, dispatcher, metrics, *server);

  std::promise<void> stop;
  std::thread watcher([&, stopped = stop.get_future()] { Watch(models, own.poll, stopped); });
  const absl::Cleanup stop_watching = [&] {
    stop.set_value();
    watcher.join();
  };
  server->Run(service, [&] { std::cout << "listening on " << server->url() << std::endl; });
  Log("stopped");
  return absl::OkStatus();
}

}  // namespace
}  // namespace lode::serve

absl::Status lode::cli::ServeCommand(const Flags& flags) { return serve::Serve(flags); }
