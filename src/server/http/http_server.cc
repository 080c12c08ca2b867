#include "server/http/http_server.h"

#include <absl/time/clock.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <deque>

#include "server/http/acceptor.h"
#include "server/http/serialise.h"
#include "server/http/session.h"
#include "sluice/error.h"
#include "support/scheduler.h"
#include "support/text.h"

namespace sluice::server {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::milliseconds kTick{100};

tcp::endpoint resolve(const std::string& address, const std::string& flag) {
  static const RE2 form(R"((?:\[([^\]]+)\]|([^:]*)):(\d{1,5}))");
  std::string ipv6;
  std::string host;
  int port = 0;
  if (!RE2::FullMatch(address, form, &ipv6, &host, &port) || port > UINT16_MAX) {
    throw ConfigError(flag, fmt::format("{} {} must be HOST:PORT, like 127.0.0.1:8080", flag,
                                        detail::in_quotes(address)));
  }
  host = ipv6.empty() && host.empty() ? "0.0.0.0" : ipv6 + host;
  asio::io_context context;
  error_code error;
  const auto found = tcp::resolver(context).resolve(host, std::to_string(port),
                                                    tcp::resolver::numeric_service, error);
  if (error)
    throw ConfigError(flag,
                      fmt::format("{} {}: {}", flag, detail::in_quotes(address), error.message()));
  // Clients try IPv4 for a name like localhost, but not all try IPv6.
  const auto ipv4 = std::find_if(found.begin(), found.end(), [](const auto& entry) {
    return entry.endpoint().address().is_v4();
  });
  return (ipv4 != found.end() ? ipv4 : found.begin())->endpoint();
}

ListenAddress describe(const tcp::endpoint& endpoint) {
  const std::string host = endpoint.address().to_string();
  return {.host = endpoint.address().is_v6() ? "[" + host + "]" : host,
          .port = endpoint.port(),
          .loopback = endpoint.address().is_loopback()};
}

tcp::acceptor bind_listener(asio::io_context& context, const HttpSettings& settings) {
  try {
    return {context, resolve(settings.listen, settings.flag)};
  } catch (const boost::system::system_error& error) {
    throw ConfigError(settings.flag,
                      fmt::format("cannot listen on {}: {}; choose another {}", settings.listen,
                                  error.code().message(), settings.flag));
  }
}

class Worker {
 public:
  explicit Worker(SessionPool pool) : pool_(std::move(pool)) { tick(); }

  void start() {
    thread_.emplace("sluice-http", detail::ThreadRole::events, [this] { context_.run(); });
  }
  void stop() {
    asio::post(context_, [this] {
      while (!pool_.sessions.empty()) pool_.sessions.front()->cut_off();
      context_.stop();
    });
    thread_.reset();
  }
  // NOLINTNEXTLINE(bugprone-exception-escape): only if memory has run out
  ~Worker() {
    stop();
    pool_.sessions.clear();
  }

  [[nodiscard]] asio::io_context& context() { return context_; }
  [[nodiscard]] const std::string& date() const { return pool_.date; }

  void adopt(Socket socket, Admission admission) {
    asio::post(context_, [this, socket = std::move(socket), admission]() mutable {
      start_session(std::move(socket), pool_, admission);
    });
  }

  void drain() {
    asio::post(context_, [this] {
      pool_.draining = true;
      for (const auto& session : pool_.sessions) session->drain();
    });
  }

 private:
  // One sweep for all connections costs less than a timer for each request.
  void tick() {
    pool_.date = absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", absl::Now(), absl::UTCTimeZone());
    const detail::Micros now = detail::steady_micros();
    for (auto place = pool_.sessions.begin(); place != pool_.sessions.end();) {
      const std::shared_ptr<Session> session = *place++;
      session->check_time(now);
    }
    timer_.expires_after(kTick);
    timer_.async_wait([this](const error_code& /*never cancelled*/) { tick(); });
  }

  asio::io_context context_{1};
  asio::steady_timer timer_{context_};
  SessionPool pool_;
  std::optional<detail::Thread> thread_;
};

}  // namespace

class HttpServer::Listener final : Acceptor::Owner {
 public:
  Listener(const HttpSettings& settings, ConnectionBudget::Share& share)
      : secure(settings.tls != nullptr),
        share_(share),
        refusal_style_(settings.refusal_style),
        workers_(make_workers(settings)),
        acceptor_(bind_listener(workers_.front().context(), settings), *this) {
    endpoint = acceptor_.endpoint();
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): only if memory has run out
  ~Listener() override { stop(); }

  void start(Handler handler) {
    handler_ = std::move(handler);
    acceptor_.start();
    for (Worker& worker : workers_) worker.start();
  }

  void drain() {
    // Counted as a connection, so that the server is not idle before the backlog has been taken.
    ++refused_connections_;
    asio::post(workers_.front().context(), [this] {
      acceptor_.close();
      for (Worker& worker : workers_) worker.drain();
      --refused_connections_;
    });
  }

  void stop() {
    for (Worker& worker : workers_) worker.stop();
  }

  [[nodiscard]] bool idle() const { return refused_connections_ == 0 && share_.open == 0; }

  bool secure;
  tcp::endpoint endpoint;

 private:
  std::deque<Worker> make_workers(const HttpSettings& settings) {
    std::deque<Worker> workers;
    for (std::size_t i = 0; i < settings.threads; ++i) {
      workers.emplace_back(
          SessionPool{.handler = handler_,
                      .idle_timeout = settings.idle_timeout.count() * detail::kMillisecond,
                      .max_body_bytes = settings.max_body_bytes,
                      .larger_body_limit = settings.larger_body_limit,
                      .refusal_style = settings.refusal_style,
                      .screen = settings.screen,
                      .tls = settings.tls,
                      .open_connections = share_.open,
                      .refused_connections = refused_connections_});
    }
    return workers;
  }

  [[nodiscard]] bool has_room() const override {
    return share_.has_room() || refused_connections_ < share_.most_refused();
  }

  asio::io_context& next_context() override { return next_worker().context(); }
  Worker& next_worker() { return workers_[adopted_ % workers_.size()]; }

  void adopt(Socket socket) override {
    const bool served = share_.has_room();
    ++(served ? share_.open : refused_connections_);
    next_worker().adopt(std::move(socket), served ? Admission::served : Admission::refused);
    ++adopted_;
  }

  // There is no time for a TLS handshake, or to wait for the request.
  void turn_away(Socket& socket) override {
    if (secure) return;
    const Response response = worded(refusal_style_, all_connections_in_use(), {});
    std::array<char, 4096> unread{};
    error_code ignored;
    std::ignore = socket.non_blocking(true, ignored);
    std::string bytes;
    serialise(bytes, response, workers_.front().date(), "close");
    socket.write_some(asio::buffer(bytes), ignored);
    socket.read_some(asio::buffer(unread), ignored);
  }

  ConnectionBudget::Share& share_;
  std::atomic<std::size_t> refused_connections_ = 0;
  RefusalStyle refusal_style_;
  Handler handler_;
  std::deque<Worker> workers_;
  Acceptor acceptor_;
  std::size_t adopted_ = 0;
};

HttpServer::HttpServer(const HttpSettings& settings, ConnectionBudget::Share& share)
    : listener_(std::make_unique<Listener>(settings, share)) {}
HttpServer::~HttpServer() = default;

ListenAddress resolve_listen_address(const std::string& text, const std::string& flag) {
  return describe(resolve(text, flag));
}

ListenAddress HttpServer::address() const { return describe(listener_->endpoint); }

std::string HttpServer::url() const {
  return fmt::format("{}://{}:{}", listener_->secure ? "https" : "http", address().host,
                     address().port);
}

void HttpServer::start(Handler handler) { listener_->start(std::move(handler)); }
void HttpServer::drain() { listener_->drain(); }
bool HttpServer::idle() const { return listener_->idle(); }
void HttpServer::stop() { listener_->stop(); }

}  // namespace sluice::server
