#include "server/http/session.h"

#include <fmt/format.h>
#include <poll.h>

#include <boost/asio/dispatch.hpp>
#include <boost/asio/post.hpp>

#include "server/http/parser.h"
#include "server/http/serialise.h"
#include "server/log/log.h"
#include "support/scheduler.h"

namespace sluice::server {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using detail::kMillisecond;
using detail::kSecond;
using detail::Micros;
using detail::steady_micros;

// Above what nginx accepts from its clients by default.
constexpr std::size_t kMaxHeaderBytes = 40'960;
constexpr std::size_t kMaxUnparsedBytes = 2 * kMaxHeaderBytes;
// Small, because ten thousand held connections each have one.
constexpr std::size_t kUsualRead = 2048;
constexpr std::size_t kLargeRead = 65'536;
/// To receive one request, or to take one response. A body earns a second for every 16 KiB.
constexpr Micros kTransferTimeout = 10 * kSecond;
constexpr Micros kTimePerBodyByte = kSecond / 16'384;
// Closing a socket with unread input resets it, and the client might never see the last response.
constexpr Micros kLinger = kSecond;
// A busy client's next request is answered, and told to close, rather than cut off.
constexpr Micros kDrainGrace = 200 * kMillisecond;
// How long a refused connection has to send its head.
constexpr Micros kRefusalWait = kSecond;
constexpr Micros kNoDeadline = INT64_MAX;

detail::IpAddress peer_of(const Socket& socket) {
  error_code gone;
  const asio::ip::address address = socket.remote_endpoint(gone).address();
  return (address.is_v6() ? address.to_v6() : make_address_v6(asio::ip::v4_mapped, address.to_v4()))
      .to_bytes();
}

void empty_and_shrink(std::string& buffer) {
  buffer.clear();
  if (buffer.capacity() > 2 * kUsualRead) buffer.shrink_to_fit();
}

class HttpSession final : public Session,
                          public Exchange,
                          public std::enable_shared_from_this<HttpSession> {
 public:
  HttpSession(Socket socket, SessionPool& pool, Admission admission)
      : transport_(std::move(socket)), pool_(pool), refused_(admission == Admission::refused) {
    parser_.larger_body_limit = pool.larger_body_limit;
  }

  void start() {
    place_ = pool_.sessions.insert(pool_.sessions.end(), shared_from_this());
    if (!pool_.tls) {
      await_request();
      return;
    }
    deadline_ =
        steady_micros() + std::min(refused_ ? kRefusalWait : kTransferTimeout, pool_.idle_timeout);
    transport_.accept_tls(
        *pool_.tls, [self = shared_from_this()](const error_code& error, std::size_t) {
          error || self->phase_ == Phase::closed ? self->cut() : self->await_request();
        });
  }

  void check_time(Micros now) override {
    // With its input full, no read is open to notice a hang-up.
    if (pollfd end{.fd = transport_.socket.native_handle(), .events = POLLRDHUP};
        phase_ == Phase::handling && !reading_ && poll(&end, 1, 0) > 0)
      hang_up_.request_stop();

    if (now >= refusal_due_) refuse(all_connections_in_use());
    if (now < deadline_) return;
    if (phase_ == Phase::receiving) {
      refuse({408, "the request took too long to arrive"});
    } else {
      cut();
    }
  }

  void drain() override {
    if (phase_ == Phase::idle) deadline_ = steady_micros() + kDrainGrace;
  }
  void cut_off() override { cut(); }

  [[nodiscard]] const Head& head() const override { return parser_.head; }
  [[nodiscard]] std::string_view body() const override { return parser_.body; }
  HeldBody take_body() override {
    return {.bytes = std::exchange(parser_.body, {}), .claim = std::move(claim_)};
  }
  [[nodiscard]] const detail::IpAddress& peer() const override { return peer_; }
  [[nodiscard]] std::stop_token hung_up() const override { return hang_up_.get_token(); }
  [[nodiscard]] asio::io_context& context() const override { return executor_.context(); }

  [[nodiscard]] bool is_own_thread() const override { return executor_.running_in_this_thread(); }

  void run(absl::AnyInvocable<void()> work) override {
    if (is_own_thread()) {
      work();
    } else {
      asio::post(executor_,
                 [self = shared_from_this(), work = std::move(work)]() mutable { work(); });
    }
  }

  void respond(const Response& response) override {
    if (phase_ != Phase::handling) return;
    serialise(output_, response, pool_.date, connection_header(), wants_body_);
    send_last();
  }

  void start_stream(const StreamStart& start) override {
    const bool open_ended =
        !start.length && wants_body_ && start.status != 204 && start.status != 304;
    chunked_ = open_ended && !head().http_1_0;
    if (open_ended && !chunked_) keep_alive_ = false;
    serialise(output_, start, connection_header(), chunked_);
  }

  void stream(std::string_view piece, bool last, absl::AnyInvocable<void()> sent) override {
    if (phase_ != Phase::handling) return;
    chunked_ ? append_chunk(output_, piece, last) : static_cast<void>(output_.append(piece));
    if (last) {
      send_last();
      return;
    }
    deadline_ = steady_micros() + pool_.idle_timeout;
    flush([this, sent = std::move(sent)]() mutable {
      deadline_ = kNoDeadline;
      sent();
    });
  }

  void cut() override {
    if (std::exchange(phase_, Phase::closed) == Phase::closed) return;
    const auto self = shared_from_this();
    transport_.close();
    hang_up_.request_stop();
    --(refused_ ? pool_.refused_connections : pool_.open_connections);
    pool_.sessions.erase(place_);
  }

 private:
  enum class Phase : std::uint8_t { idle, receiving, handling, sending, lingering, closed };

  void await_request() {
    phase_ = Phase::idle;
    deadline_ = steady_micros() + (pool_.draining ? kDrainGrace : pool_.idle_timeout);
    if (refused_) refusal_due_ = steady_micros() + kRefusalWait;
    parser_.restart(pool_.max_body_bytes);
    forget_body();
    continued_ = false;
    advance();
  }

  void forget_body() {
    empty_and_shrink(parser_.body);
    empty_and_shrink(output_);
    claim_ = nullptr;
  }

  // A read stays open while a request is handled, which is how a hang-up is noticed.
  void advance() {
    // An answer given on the spot comes back here; the loop below goes on from it.
    if (std::exchange(advancing_, true)) return;
    while ((phase_ == Phase::idle || phase_ == Phase::receiving) && parse()) {
    }
    advancing_ = false;
    if (phase_ == Phase::lingering) input_.clear();
    const bool wants_input = phase_ != Phase::handling && phase_ != Phase::sending;
    // A hang-up can be seen while the socket still holds requests, and those are answered first.
    if (input_ended_ || phase_ == Phase::closed) {
      if (wants_input) cut();
    } else if (!reading_ && input_.size() <= kMaxUnparsedBytes) {
      read_soon();
    }
  }

  // Asio tries a read at once. After the other connections' turn it is more likely to find bytes.
  void read_soon() {
    reading_ = true;
    asio::post(executor_, [this, self = shared_from_this()]() mutable {
      if (phase_ != Phase::closed) read(std::move(self));
    });
  }

  void read(std::shared_ptr<HttpSession> owner) {
    const std::size_t size =
        phase_ == Phase::receiving && parser_.body.size() > kUsualRead ? kLargeRead : kUsualRead;
    if (chunk_.size() != size) chunk_ = std::vector<char>(size);
    transport_.read(asio::buffer(chunk_),
                    [self = std::move(owner)](const error_code& error, std::size_t bytes) {
                      self->reading_ = false;
                      self->input_.append(self->chunk_.data(), bytes);
                      // A client that has only closed its sending side still gets its answer.
                      self->input_ended_ = static_cast<bool>(error);
                      if (error) self->hang_up_.request_stop();
                      self->advance();
                    });
  }

  /// Returns whether a whole request was read.
  bool parse() {
    // Some clients end a body with a line break that they did not count.
    if (phase_ == Phase::idle) input_.erase(0, input_.find_first_not_of("\r\n"));
    if (input_.empty()) return false;
    const bool first_bytes = std::exchange(phase_, Phase::receiving) == Phase::idle;
    const std::size_t had = parser_.body.size();
    parser_.feed(input_);
    if (const std::optional<Refusal> refusal = find_refusal()) {
      refuse(*refusal);
      return false;
    }
    if (parser_.done()) {
      handle();
      return true;
    }
    if (first_bytes) deadline_ = steady_micros() + std::min(kTransferTimeout, pool_.idle_timeout);
    deadline_ =
        std::min(deadline_ + (static_cast<Micros>(parser_.body.size() - had) * kTimePerBodyByte),
                 steady_micros() + pool_.idle_timeout);
    if (parser_.has_head() && !std::exchange(continued_, true) && passes_screen())
      offer_to_continue();
    return false;
  }

  std::optional<Refusal> find_refusal() {
    switch (parser_.fault) {
      case MessageParser::Fault::body_too_large:
        return Refusal(413, fmt::format("body is larger than {} bytes", parser_.body_limit),
                       "body");
      case MessageParser::Fault::head_too_large:
        return Refusal(431, fmt::format("headers are larger than {} bytes", kMaxHeaderBytes),
                       "headers");
      case MessageParser::Fault::malformed:
        return Refusal(400, "the request is not valid HTTP/1.1: " + parser_.fault_text);
      case MessageParser::Fault::none:
        break;
    }
    if (refused_ && parser_.has_head()) return all_connections_in_use();
    if (parser_.body.size() <= BodyClaim::kFreeBytes) return std::nullopt;
    if (!claim_) claim_ = std::make_shared<BodyClaim>();
    if (claim_->grow_to(parser_.body.size())) return std::nullopt;
    return Refusal(503, BodyClaim::kRefusal);
  }

  bool passes_screen() {
    try {
      const std::optional<Response> answer = pool_.screen ? pool_.screen(*this) : std::nullopt;
      if (answer) respond_and_close(*answer);
      return !answer;
    } catch (const Refusal& refusal) {
      refuse(refusal);
      return false;
    }
  }

  void offer_to_continue() {
    if (head().http_1_0 || !equal_ignoring_case(head().find("Expect").value_or(""), "100-continue"))
      return;
    phase_ = Phase::sending;
    output_ = "HTTP/1.1 100 Continue\r\n\r\n";
    flush([this] {
      phase_ = Phase::receiving;
      advance();
    });
  }

  void handle() {
    phase_ = Phase::handling;
    deadline_ = kNoDeadline;
    keep_alive_ = parser_.keep_alive();
    wants_body_ = head().method() != "HEAD";
    try {
      pool_.handler(shared_from_this());
    } catch (const Refusal& refusal) {
      respond(worded(pool_.refusal_style, refusal, head()));
    } catch (const std::exception& error) {
      log(LogLevel::error, "a request failed", {{"cause", error.what()}});
      if (phase_ == Phase::handling) refuse({500, "the request could not be handled"});
    }
  }

  void refuse(const Refusal& refusal) {
    respond_and_close(worded(pool_.refusal_style, refusal, head()));
  }

  void respond_and_close(const Response& response) {
    phase_ = Phase::handling;
    refusal_due_ = kNoDeadline;
    keep_alive_ = false;
    wants_body_ = true;
    respond(response);
  }

  std::string_view connection_header() {
    keep_alive_ = keep_alive_ && !pool_.draining;
    if (!keep_alive_) return "close";
    return head().http_1_0 ? "keep-alive" : "";
  }

  void send_last() {
    phase_ = Phase::sending;
    flush([this] { keep_alive_ ? await_request() : linger(); });
    if (phase_ == Phase::sending) deadline_ = steady_micros() + kTransferTimeout;
  }

  /// Sends `output_`. Most of the time the socket takes it all, and `next` runs before this
  /// returns.
  template <typename Next>
  void flush(Next next) {
    const std::size_t sent = output_.empty() ? 0 : transport_.write_now(output_);
    if (sent == output_.size()) {
      output_.clear();
      next();
      return;
    }
    transport_.write(std::string_view(output_).substr(sent),
                     [self = shared_from_this(), next = std::move(next)](const error_code& error,
                                                                         std::size_t) mutable {
                       self->output_.clear();
                       error || self->phase_ == Phase::closed ? self->cut() : next();
                     });
  }

  void linger() {
    phase_ = Phase::lingering;
    deadline_ = steady_micros() + (pool_.draining ? kDrainGrace : kLinger);
    forget_body();
    error_code ignored;
    std::ignore = transport_.socket.shutdown(Socket::shutdown_send, ignored);
    advance();
  }

  Transport transport_;
  const Socket::executor_type executor_ = transport_.socket.get_executor();
  const detail::IpAddress peer_ = peer_of(transport_.socket);
  SessionPool& pool_;
  const bool refused_;
  std::list<std::shared_ptr<Session>>::iterator place_;

  Phase phase_ = Phase::idle;
  Micros deadline_ = kNoDeadline;
  Micros refusal_due_ = kNoDeadline;
  bool reading_ = false;
  bool input_ended_ = false;
  bool advancing_ = false;
  bool continued_ = false;
  bool keep_alive_ = false;
  bool wants_body_ = true;
  bool chunked_ = false;
  std::stop_source hang_up_;

  MessageParser parser_{MessageParser::Kind::request, kMaxHeaderBytes};
  std::shared_ptr<BodyClaim> claim_;
  std::vector<char> chunk_;
  std::string input_;
  std::string output_;
};

}  // namespace

void start_session(Socket socket, SessionPool& pool, Admission admission) {
  error_code ignored;
  std::ignore = socket.set_option(asio::ip::tcp::no_delay(true), ignored);
  std::make_shared<HttpSession>(std::move(socket), pool, admission)->start();
}

}  // namespace sluice::server
