#include "server/http/session.h"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <array>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "support/scheduler.h"
#include "wire/requests.h"

namespace sluice::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using detail::kMillisecond;
using detail::kSecond;
using detail::Micros;
using detail::steady_micros;

constexpr std::uint32_t kMaxHeaderBytes = 16'384;
constexpr std::size_t kMaxUnparsedBytes = 2 * kMaxHeaderBytes;
/// To receive one request, or to take one response.
constexpr Micros kTransferTimeout = 10 * kSecond;
// Closing a socket with unread input resets it, and the client might never see the last response.
constexpr Micros kLinger = kSecond;
// A busy client's next request is answered, and told to close, rather than cut off.
constexpr Micros kDrainGrace = 200 * kMillisecond;
constexpr Micros kNoDeadline = INT64_MAX;

Response refusal_for(const error_code& error) {
  if (error == http::error::body_limit) {
    return problem(413, fmt::format("body is larger than {} bytes", wire::kMaxBodyBytes), "body");
  }
  if (error == http::error::header_limit) {
    return problem(431, fmt::format("headers are larger than {} bytes", kMaxHeaderBytes),
                   "headers");
  }
  return problem(400, "the request is not valid HTTP/1.1: " + error.message());
}

class HttpSession final : public Session,
                          public Exchange,
                          public std::enable_shared_from_this<HttpSession> {
 public:
  HttpSession(Socket socket, SessionPool& pool) : socket_(std::move(socket)), pool_(pool) {}

  void start() {
    place_ = pool_.sessions.insert(pool_.sessions.end(), shared_from_this());
    await_request();
  }

  void check_time(Micros now) override {
    if (now < deadline_) return;
    if (phase_ == Phase::receiving) {
      refuse(problem(408, "the request took too long to arrive"));
    } else {
      close();
    }
  }

  void drain() override {
    if (phase_ == Phase::idle) deadline_ = steady_micros() + kDrainGrace;
  }

  [[nodiscard]] std::string_view method() const override { return request_.method_string(); }
  [[nodiscard]] std::string_view target() const override { return request_.target(); }
  [[nodiscard]] std::string_view body() const override { return request_.body(); }
  [[nodiscard]] std::stop_token hung_up() const override { return hang_up_.get_token(); }
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const override {
    const auto found = request_.find(name);
    if (found == request_.end()) return std::nullopt;
    return found->value();
  }

  void respond_with(absl::AnyInvocable<Response()> make) override {
    asio::dispatch(executor_, [self = shared_from_this(), make = std::move(make)]() mutable {
      if (self->phase_ == Phase::handling) self->send(make());
    });
  }

 private:
  enum class Phase : std::uint8_t { idle, receiving, handling, sending, lingering, closed };
  using Parser = http::request_parser<http::string_body>;

  void await_request() {
    phase_ = Phase::idle;
    deadline_ = steady_micros() + (pool_.draining ? kDrainGrace : pool_.idle_timeout);
    parser_ = std::make_unique<Parser>();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(wire::kMaxBodyBytes);
    continued_ = false;
    advance();
  }

  // A read stays open while a request is handled, which is how a hang-up is noticed.
  void advance() {
    if (phase_ == Phase::idle || phase_ == Phase::receiving) parse();
    if (phase_ == Phase::lingering) input_.clear();
    const bool wants_input = phase_ != Phase::handling && phase_ != Phase::sending;
    if (hang_up_.stop_requested()) {
      if (wants_input) close();
    } else if (!reading_ && phase_ != Phase::closed && input_.size() <= kMaxUnparsedBytes) {
      read();
    }
  }

  void read() {
    reading_ = true;
    socket_.async_read_some(asio::buffer(chunk_), [self = shared_from_this()](
                                                      const error_code& error, std::size_t bytes) {
      self->reading_ = false;
      self->input_.append(self->chunk_.data(), bytes);
      // A client that has only closed its sending side still gets its answer.
      if (error) self->hang_up_.request_stop();
      self->advance();
    });
  }

  void parse() {
    // Some clients end a body with a line break that they did not count.
    if (phase_ == Phase::idle) input_.erase(0, input_.find_first_not_of("\r\n"));
    if (input_.empty()) return;
    if (std::exchange(phase_, Phase::receiving) == Phase::idle) {
      deadline_ = steady_micros() + std::min(kTransferTimeout, pool_.idle_timeout);
    }
    error_code error;
    std::size_t used = 0;
    while (!error && !parser_->is_done() && used < input_.size()) {
      used += parser_->put(asio::buffer(input_) + used, error);
    }
    input_.erase(0, used);
    if (error && error != http::error::need_more) {
      refuse(refusal_for(error));
    } else if (has_unknown_framing()) {
      refuse(refusal_for(http::error::bad_transfer_encoding));
    } else if (parser_->is_done()) {
      handle();
    } else if (input_.size() > kMaxUnparsedBytes) {
      refuse(refusal_for(http::error::header_limit));
    } else if (parser_->is_header_done() && !std::exchange(continued_, true)) {
      offer_to_continue();
    }
  }

  // Beast takes such a request to have no body, and would read the body as the next request.
  [[nodiscard]] bool has_unknown_framing() const {
    return parser_->is_header_done() && !parser_->chunked() &&
           parser_->get().count(http::field::transfer_encoding) > 0;
  }

  void offer_to_continue() {
    if (!boost::beast::iequals(parser_->get()[http::field::expect], "100-continue")) return;
    phase_ = Phase::sending;
    write("HTTP/1.1 100 Continue\r\n\r\n", [this] {
      phase_ = Phase::receiving;
      advance();
    });
  }

  void handle() {
    phase_ = Phase::handling;
    deadline_ = kNoDeadline;
    request_ = std::exchange(parser_, nullptr)->release();
    keep_alive_ = request_.keep_alive();
    old_client_ = request_.version() < 11;
    wants_body_ = request_.method() != http::verb::head;
    try {
      pool_.handler(shared_from_this());
    } catch (const std::exception& error) {
      spdlog::error("a request failed: {}", error.what());
      if (phase_ == Phase::handling) refuse(problem(500, "the request could not be handled"));
    }
    request_ = {};
  }

  void refuse(const Response& response) {
    keep_alive_ = false;
    wants_body_ = true;
    send(response);
  }

  void send(const Response& response) {
    phase_ = Phase::sending;
    deadline_ = steady_micros() + kTransferTimeout;
    keep_alive_ = keep_alive_ && !pool_.draining;
    const std::string_view kept = old_client_ ? "keep-alive" : "";
    write(serialise(response, pool_.date, keep_alive_ ? kept : "close", wants_body_),
          [this] { keep_alive_ ? await_request() : linger(); });
  }

  template <typename Next>
  void write(std::string bytes, Next next) {
    output_ = std::move(bytes);
    asio::async_write(socket_, asio::buffer(output_),
                      [self = shared_from_this(), next](const error_code& error, std::size_t) {
                        error || self->phase_ == Phase::closed ? self->close() : next();
                      });
  }

  void linger() {
    phase_ = Phase::lingering;
    deadline_ = steady_micros() + (pool_.draining ? kDrainGrace : kLinger);
    error_code ignored;
    std::ignore = socket_.shutdown(Socket::shutdown_send, ignored);
    advance();
  }

  void close() {
    if (std::exchange(phase_, Phase::closed) == Phase::closed) return;
    error_code ignored;
    std::ignore = socket_.close(ignored);
    --pool_.open_connections;
    pool_.sessions.erase(place_);
  }

  Socket socket_;
  const Socket::executor_type executor_ = socket_.get_executor();
  SessionPool& pool_;
  std::list<std::shared_ptr<Session>>::iterator place_;
  Phase phase_ = Phase::idle;
  Micros deadline_ = kNoDeadline;
  bool reading_ = false;
  bool continued_ = false;
  bool keep_alive_ = false;
  bool old_client_ = false;
  bool wants_body_ = true;
  std::stop_source hang_up_;
  std::unique_ptr<Parser> parser_;
  http::request<http::string_body> request_;
  std::string input_;
  std::string output_;
  // Small, because ten thousand held connections each have one.
  std::array<char, 2048> chunk_{};
};

}  // namespace

void start_session(Socket socket, SessionPool& pool) {
  error_code ignored;
  std::ignore = socket.set_option(asio::ip::tcp::no_delay(true), ignored);
  std::make_shared<HttpSession>(std::move(socket), pool)->start();
}

std::string serialise(const Response& response, std::string_view date, std::string_view connection,
                      bool with_body) {
  std::string out;
  out.reserve(256 + response.headers.size() + response.body.size());
  fmt::format_to(
      std::back_inserter(out),
      FMT_COMPILE("HTTP/1.1 {} {}\r\nDate: {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n"
                  "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n"),
      response.status, status_text(response.status), date, response.content_type,
      response.body.size());
  if (!connection.empty()) out.append("Connection: ").append(connection).append("\r\n");
  out.append(response.headers).append("\r\n");
  if (with_body) out.append(response.body);
  return out;
}

}  // namespace sluice::server
