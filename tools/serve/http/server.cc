#include "tools/serve/http/server.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <csignal>
#include <new>
#include <unordered_set>
#include <utility>

#include "framework/base/status.h"

namespace lode::serve {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using Socket = asio::basic_stream_socket<Tcp, asio::io_context::executor_type>;
using Timer =
    asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, asio::io_context::executor_type>;
using ErrorCode = boost::system::error_code;
using std::chrono::milliseconds;

constexpr int kMaxHeaderSize = 16'384;
constexpr int64_t kSmallBody = 65'536;
constexpr int64_t kLargestBodiesHeld = 8;
// Once the server is stopping, an idle connection has this long for a request that is on its way.
constexpr milliseconds kLastCall(200);
constexpr milliseconds kLinger(2000);
constexpr milliseconds kRetry(50);

class Connection;

// What the connections share. All of them live on the one thread that runs `io`.
struct Shared {
  HttpLimits limits;
  HttpHandler* handler = nullptr;
  std::unordered_set<Connection*> open = {};
  std::atomic<int64_t> admitted = 0;
  int64_t bytes_held = 0;  // By bodies, beyond the first kSmallBody of each.
  bool stopping = false;
  asio::io_context io{1};
  asio::thread_pool parsers{2};  // For large bodies, which would hold up all other clients.
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Shared& shared, Socket socket)
      : shared_(shared),
        socket_(std::move(socket)),
        timer_(shared.io.get_executor()),
        admitted_(shared.admitted < shared.limits.connections) {
    shared_.open.insert(this);
    shared_.admitted += admitted_ ? 1 : 0;
  }
  ~Connection() {
    Hold(0);
    shared_.admitted -= admitted_ ? 1 : 0;
    shared_.open.erase(this);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void Start() {
    ErrorCode ignored;
    socket_.set_option(Tcp::no_delay(true), ignored);
    if (admitted_) return AwaitRequest();
    Refuse(429, Cat("the server has its ", shared_.limits.connections,
                    " connections; try again, or raise --max-connections"));
  }

  void NoteStopping() {
    if (state_ == State::kIdle) Enter(State::kIdle, kLastCall);
  }

 private:
  enum class State { kIdle, kReading, kHandling, kWriting, kLingering, kClosed };

  // Every state has a time limit. A request passes through four, and setting the timer for each
  // would cost more than reading it, so a timer that will ring too early is left to set itself
  // anew.
  void Enter(State state, Clock::duration limit) {
    state_ = state;
    expiry_ = Clock::now() + limit;
    if (!timer_is_set_ || expiry_ < timer_.expiry()) SetTimer();
  }

  void SetTimer() {
    timer_.expires_at(expiry_);
    timer_.async_wait([self = shared_from_this(), wait = ++waits_](ErrorCode error) {
      if (error || wait != self->waits_) return;
      self->timer_is_set_ = false;
      Clock::now() < self->expiry_ ? self->SetTimer() : self->OnTimeout();
    });
    timer_is_set_ = true;
  }

  void OnTimeout() {
    if (state_ == State::kHandling) {
      return Send(
          ErrorReply(504, "the request passed its deadline; raise --timeout, or send less"));
    }
    const bool owes_request =
        state_ == State::kReading || (state_ == State::kIdle && serial_ == 0 && !shared_.stopping);
    if (!owes_request) return Close();
    too_slow_ = true;
    ErrorCode ignored;
    socket_.cancel(ignored);
    Enter(state_, kRetry);  // A read that was between two of its steps has missed the cancelling.
  }

  void Close() {
    state_ = State::kClosed;
    ++waits_;
    timer_.cancel();
    ErrorCode ignored;
    socket_.close(ignored);
  }

  void Hold(int64_t body_size) {
    const int64_t held = std::max<int64_t>(body_size - kSmallBody, 0);
    shared_.bytes_held += held - std::exchange(held_, held);
  }

  void AwaitRequest() {
    request_ = {};
    if (buffer_.size() > 0) return BeginRequest();
    Enter(State::kIdle, shared_.stopping ? kLastCall : shared_.limits.client_time);
    socket_.async_read_some(buffer_.prepare(kMaxHeaderSize),
                            [self = shared_from_this()](ErrorCode error, size_t size) {
                              if (error) return self->OnReadError(error);
                              self->buffer_.commit(size);
                              self->BeginRequest();
                            });
  }

  void BeginRequest() {
    if (state_ == State::kClosed) return;
    too_slow_ = false;
    began_ = Clock::now();
    parser_.emplace();
    parser_->header_limit(kMaxHeaderSize);
    parser_->body_limit(static_cast<uint64_t>(shared_.limits.body_size));
    Enter(State::kReading, shared_.limits.client_time);
    Read();
  }

  void Read() {
    http::async_read_some(socket_, buffer_, *parser_,
                          [self = shared_from_this()](ErrorCode error, size_t /*size*/) {
                            error || self->too_slow_ ? self->OnReadError(error) : self->OnRead();
                          });
  }

  void OnReadError(ErrorCode error) {
    if (state_ == State::kClosed) return;
    if (too_slow_) {
      return Refuse(408, "the request took too long to arrive; raise --client-timeout");
    }
    if (error == http::error::body_limit) {
      return Refuse(413, Cat("the body has more than ", shared_.limits.body_size,
                             " bytes; use a smaller batch, or raise --max-request-size"));
    }
    if (error == http::error::header_limit || error == http::error::buffer_overflow) {
      return Refuse(431, Cat("the headers have more than ", kMaxHeaderSize, " bytes"));
    }
    if (error.category() != make_error_code(http::error::bad_method).category()) return Close();
    Refuse(400, "not a valid request of HTTP/1.1: " + error.message());
  }

  std::string Header(const char* name) const { return std::string(parser_->get()[name]); }

  void OnRead() {
    if (state_ == State::kClosed) return;
    if (!parser_->is_header_done()) return Read();
    if (request_.method.empty()) {
      request_ = {std::string(parser_->get().method_string()),
                  std::string(parser_->get().target()),
                  Header("Host"),
                  Header("Authorization"),
                  Header("Content-Encoding"),
                  Header(kJsonLengthHeader)};
      if (std::optional<HttpReply> refusal = shared_.handler->Screen(request_))
        return Send(*std::move(refusal));
      parser_->eager(true);
      if (parser_->content_length().value_or(0) > kSmallBody) buffer_.reserve(kSmallBody);
      if (!parser_->is_done() && boost::beast::iequals(Header("Expect"), "100-continue")) {
        reply_ = {http::status::continue_, 11};
        return Write();
      }
    }
    Hold(std::ssize(parser_->get().body()));
    if (held_ > 0 && shared_.bytes_held / kLargestBodiesHeld > shared_.limits.body_size) {
      return Refuse(429, "the server holds too many large requests; try again");
    }
    parser_->is_done() ? Dispatch() : Read();
  }

  void Dispatch() {
    Enter(State::kHandling, shared_.limits.deadline);
    // Other threads touch the connection only by posting to its own.
    const auto post = [&io = shared_.io, weak = weak_from_this(),
                       serial = serial_](std::function<void(Connection&)> work) {
      asio::post(io, [weak, serial, work = std::move(work)] {
        const std::shared_ptr<Connection> self = weak.lock();
        if (self && self->state_ == State::kHandling && self->serial_ == serial) work(*self);
      });
    };
    Responder responder = {expiry_,
                           [post](HttpReply reply) {
                             post([reply = std::move(reply)](Connection& self) mutable {
                               self.Send(std::move(reply));
                             });
                           },
                           [post](Clock::time_point deadline) {
                             post([deadline](Connection& self) {
                               self.Enter(State::kHandling, deadline - Clock::now());
                             });
                           }};
    HttpRequest request = request_;
    request.body = std::move(parser_->get().body());
    if (held_ == 0) return shared_.handler->Handle(request, std::move(responder));
    asio::post(shared_.parsers, [handler = shared_.handler, request = std::move(request),
                                 responder = std::move(responder)] {
      if (Clock::now() < responder.deadline) handler->Handle(request, responder);
    });
  }

  void Refuse(int status, const std::string& message) {
    parser_.reset();
    Send(ErrorReply(status, message));
  }

  void Send(HttpReply reply) {
    shared_.handler->Count(request_.target, reply.status, Clock::now() - began_);
    const bool is_whole = parser_ && parser_->is_done();
    reply_ = {static_cast<http::status>(reply.status), is_whole ? parser_->get().version() : 11};
    reply_.keep_alive(is_whole && parser_->get().keep_alive() && !shared_.stopping);
    reply_.set("Content-Type", reply.content_type);
    reply_.set("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : reply.headers) reply_.set(name, value);
    reply_.content_length(reply.body.size());
    if (request_.method != "HEAD") reply_.body() = std::move(reply.body);
    parser_.reset();
    ++serial_;
    Hold(std::ssize(reply_.body()));
    Enter(State::kWriting, shared_.limits.client_time);
    Write();
  }

  void Write() {
    http::async_write(socket_, reply_, [self = shared_from_this()](ErrorCode error, size_t) {
      error ? self->Close() : self->OnWritten();
    });
  }

  void OnWritten() {
    if (state_ == State::kClosed) return;
    if (state_ == State::kReading) return Read();  // That was "100 Continue".
    std::string().swap(reply_.body());
    Hold(0);
    if (reply_.keep_alive()) return AwaitRequest();
    ErrorCode ignored;
    socket_.shutdown(Socket::shutdown_send, ignored);
    Enter(State::kLingering, kLinger);
    Linger();
  }

  // Closing with unread bytes would reset the connection, and the client could lose its reply.
  void Linger() {
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(kMaxHeaderSize),
                            [self = shared_from_this()](ErrorCode error, size_t /*size*/) {
                              error ? self->Close() : self->Linger();
                            });
  }

  Shared& shared_;
  Socket socket_;
  Timer timer_;
  const bool admitted_;
  State state_ = State::kIdle;
  bool too_slow_ = false;
  Clock::time_point expiry_;  // Of the state.
  bool timer_is_set_ = false;
  uint64_t waits_ = 0;
  uint64_t serial_ = 0;  // Of the request.
  int64_t held_ = 0;
  Clock::time_point began_ = Clock::now();
  boost::beast::flat_buffer buffer_{2 * kSmallBody};
  std::optional<http::request_parser<http::string_body>> parser_;
  HttpRequest request_;  // Without its body.
  http::response<http::string_body> reply_;
};

class BeastServer final : public HttpServer {
 public:
  explicit BeastServer(const HttpLimits& limits) : shared_{limits} {}

  ErrorCode Bind(const Tcp::endpoint& endpoint) {
    ErrorCode error;
    acceptor_.open(endpoint.protocol(), error);
    if (!error) acceptor_.set_option(Tcp::acceptor::reuse_address(true), error);
    if (!error) acceptor_.bind(endpoint, error);
    if (!error) acceptor_.listen(Tcp::acceptor::max_listen_connections, error);
    if (!error) acceptor_.non_blocking(true, error);
    return error;
  }

  std::string url() const override { return Cat("http://", acceptor_.local_endpoint()); }
  int64_t connections() const override { return shared_.admitted; }

  void Run(HttpHandler& handler, absl::FunctionRef<void()> when_ready) override {
    shared_.handler = &handler;
    signals_.add(SIGINT);
    signals_.add(SIGTERM);
    signals_.async_wait([this](ErrorCode /*error*/, int /*signal*/) { Stop(); });
    AwaitClients();
    when_ready();
    while (!shared_.io.stopped()) {
      try {
        shared_.io.run();
      } catch (const std::bad_alloc&) {
        continue;  // The connection that wanted the memory ends when its time is up.
      }
    }
    shared_.parsers.join();
  }

 private:
  void AwaitClients() {
    acceptor_.async_wait(Tcp::acceptor::wait_read, [this](ErrorCode /*error*/) { OnClients(); });
  }

  void OnClients() {
    if (shared_.stopping) return;
    if (AcceptWaiting()) return AwaitClients();
    retry_.expires_after(kRetry);
    retry_.async_wait([this](ErrorCode /*error*/) { OnClients(); });
  }

  // False if some must wait, because even the refused connections are too many, or files are short.
  bool AcceptWaiting() try {
    constexpr int64_t kMostRefused = 1024;
    while (std::ssize(shared_.open) - shared_.admitted < kMostRefused) {
      Socket socket(shared_.io.get_executor());
      ErrorCode error;
      acceptor_.accept(socket, error);
      if (error) return error == asio::error::would_block;
      std::make_shared<Connection>(shared_, std::move(socket))->Start();
    }
    return false;
  } catch (const std::bad_alloc&) {
    return false;
  }

  void Stop() {
    shared_.stopping = true;
    AcceptWaiting();  // The system has accepted those already.
    ErrorCode ignored;
    acceptor_.close(ignored);
    for (Connection* connection : shared_.open) connection->NoteStopping();
  }

  Shared shared_;
  Tcp::acceptor acceptor_{shared_.io};
  Timer retry_{shared_.io.get_executor()};
  asio::signal_set signals_{shared_.io};
};

// The usual soft limit of 1024 files would be reached before the limit on connections.
void AllowManyFiles() {
  rlimit files = {};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

std::optional<bool> IsLoopback(const std::string& host) {
  ErrorCode error;
  const asio::ip::address address = asio::ip::make_address(host, error);
  return error ? std::nullopt : std::optional(address.is_loopback());
}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Listen(const std::string& host, int port,
                                                               const HttpLimits& limits) {
  AllowManyFiles();
  ErrorCode error;
  const Tcp::endpoint endpoint(asio::ip::make_address(host, error), static_cast<uint16_t>(port));
  auto server = std::make_unique<BeastServer>(limits);
  if (!error) error = server->Bind(endpoint);
  LODE_REQUIRE(!error, "cannot listen on ", endpoint, ": ", error.message(),
               "; give another --port or --host");
  return std::unique_ptr<HttpServer>(std::move(server));
}

}  // namespace lode::serve
