#include "server/proxy/upstream_call.h"

#include <sys/socket.h>

#include <boost/asio/connect.hpp>
#include <boost/asio/ssl/error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <deque>

#include "server/http/transport.h"

namespace sluice::server {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Steady = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kConnectTimeout{10'000};

struct Link {
  Link(asio::io_context& context, UpstreamUrl target)
      : transport(Socket(context.get_executor())), url(std::move(target)) {}

  [[nodiscard]] bool reaches(const UpstreamUrl& other) const {
    return url.secure == other.secure && url.authority == other.authority;
  }

  Transport transport;
  UpstreamUrl url;
  std::vector<char> chunk = std::vector<char>(16'384);
  Steady::time_point idle_since;
};
using LinkPtr = std::shared_ptr<Link>;

/// The idle connections of one thread.
class LinkPool {
 public:
  static LinkPool& of_this_thread() {
    thread_local LinkPool pool;
    return pool;
  }

  LinkPtr take(const UpstreamUrl& url) {
    drop_stale();
    for (auto place = idle_.end(); place != idle_.begin();) {
      if (!(*--place)->reaches(url)) continue;
      LinkPtr link = std::move(*place);
      place = idle_.erase(place);
      // Anything to read on an idle connection is its end.
      char byte = 0;
      if (recv(link->transport.socket.native_handle(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 &&
          errno == EAGAIN)
        return link;
    }
    return nullptr;
  }

  void put(LinkPtr link, std::size_t most_idle) {
    link->idle_since = Steady::now();
    idle_.push_back(std::move(link));
    if (idle_.size() > most_idle) idle_.pop_front();
    drop_stale();
  }

 private:
  void drop_stale() {
    const Steady::time_point oldest = Steady::now() - std::chrono::seconds(30);
    while (!idle_.empty() && idle_.front()->idle_since < oldest) idle_.pop_front();
  }

  std::deque<LinkPtr> idle_;
};

class PooledCall final : public UpstreamCall, public std::enable_shared_from_this<PooledCall> {
 public:
  PooledCall(UpstreamPtr upstream, const LinkSettings& settings, asio::io_context& context,
             UpstreamRequest request)
      : upstream_(std::move(upstream)),
        settings_(settings),
        context_(context),
        timer_(context),
        request_(std::move(request)) {
    restart_reply();
  }

  void advance(Ready ready) override {
    ready_ = std::move(ready);
    if (link_) {
      read();
      return;
    }
    link_ = LinkPool::of_this_thread().take(upstream_->url);
    may_repeat_ = link_ && request_.repeatable;
    link_ ? send() : connect();
  }

  void hurry(std::chrono::milliseconds span) override {
    latest_ = Steady::now() + span;
    allow(span);
  }

  void cancel() override {
    timer_.cancel();
    close();
    ready_ = nullptr;
  }

  [[nodiscard]] MessageParser& reply() override { return reply_; }
  [[nodiscard]] const std::optional<Failure>& failure() const override { return failure_; }
  [[nodiscard]] bool was_sent() const override { return was_sent_; }

 private:
  /// A handler that keeps the present connection alive, and does nothing if that was given up.
  template <typename Step>
  auto step(const Step& next) {
    return [self = shared_from_this(), link = link_, next](const error_code& error,
                                                           const auto& result) {
      if (self->link_ == link) next(error, result);
    };
  }

  void restart_reply() { reply_.restart(UINT64_MAX, request_.bodiless_reply); }

  void allow(std::chrono::milliseconds span) {
    timer_.expires_at(std::min(latest_, Steady::now() + span));
    timer_.async_wait([self = shared_from_this()](const error_code& error) {
      if (!error && self->ready_ && self->timer_.expiry() <= Steady::now())
        self->fail("it did not answer in time", Failure::Kind::timed_out);
    });
  }

  void connect() {
    link_ = std::make_shared<Link>(context_, upstream_->url);
    allow(std::min(kConnectTimeout, settings_.timeout));
    const auto resolver = std::make_shared<asio::ip::tcp::resolver>(context_);
    resolver->async_resolve(
        upstream_->url.host, upstream_->url.port, asio::ip::tcp::resolver::numeric_service,
        step([this, resolver](const error_code& error, const auto& found) {
          if (error) {
            fail_to_connect(error);
            return;
          }
          asio::async_connect(link_->transport.socket, found,
                              step([this](const error_code& refused, const auto& /*endpoint*/) {
                                refused ? fail_to_connect(refused) : on_connected();
                              }));
        }));
  }

  void on_connected() {
    error_code ignored;
    std::ignore = link_->transport.socket.set_option(asio::ip::tcp::no_delay(true), ignored);
    if (!upstream_->url.secure) {
      send();
      return;
    }
    link_->transport.connect_tls(*settings_.tls, upstream_->url.host,
                                 step([this](const error_code& error, std::size_t /*bytes*/) {
                                   error ? fail("TLS: " + error.message()) : send();
                                 }));
  }

  // The reply is read meanwhile, since an upstream may refuse a request before it has all of it.
  void send() {
    was_sent_ = true;
    written_ = false;
    if (request_.body && request_.body->bytes.size() <= link_->chunk.size())
      request_.head += std::exchange(request_.body, nullptr)->bytes;
    link_->transport.write(
        request_.head, step([this](const error_code& error, std::size_t /*bytes*/) {
          if (error) return;
          written_ = !request_.body;
          if (written_) return;
          link_->transport.write(request_.body->bytes,
                                 step([this](const error_code& broken, std::size_t /*bytes*/) {
                                   written_ = !broken;
                                   if (!may_repeat_) request_.body = nullptr;
                                 }));
        }));
    read();
  }

  void read() {
    allow(settings_.timeout);
    link_->transport.read(asio::buffer(link_->chunk),
                          step([this](const error_code& error, std::size_t bytes) {
                            error ? on_closed(error) : on_bytes(bytes);
                          }));
  }

  void on_bytes(std::size_t bytes) {
    may_repeat_ = false;
    input_.append(link_->chunk.data(), bytes);
    reply_.feed(input_);
    while (reply_.fault == MessageParser::Fault::none && reply_.done() &&
           reply_.head.status < 200 && reply_.head.status != 101) {
      restart_reply();
      reply_.feed(input_);
    }
    if (reply_.fault != MessageParser::Fault::none ||
        (reply_.has_head() && reply_.head.status < 200)) {
      fail("its reply is not valid HTTP/1.1: " + reply_.fault_text);
    } else if (!reply_.has_head()) {
      read();
    } else {
      if (reply_.done() && reply_.keep_alive() && written_ && input_.empty())
        LinkPool::of_this_thread().put(std::move(link_), settings_.idle_connections);
      report();
    }
  }

  void on_closed(const error_code& error) {
    if (std::exchange(may_repeat_, false)) {
      close();
      connect();
      return;
    }
    if (error == asio::error::eof || error == asio::ssl::error::stream_truncated) reply_.feed_end();
    reply_.done() ? report() : fail("it closed the connection: " + error.message());
  }

  void fail_to_connect(const error_code& error) {
    // Asio reports a socket that it could not open as a cancelled operation, and the resolver may
    // report an unknown host, so the cause is found by trying to open another.
    error_code opening;
    std::ignore = Socket(context_.get_executor()).open(asio::ip::tcp::v4(), opening);
    if (is_out_of_descriptors(opening)) {
      fail(opening.message(), Failure::Kind::no_descriptor);
    } else {
      fail(error.message());
    }
  }

  void fail(std::string cause, Failure::Kind kind = Failure::Kind::broken) {
    failure_ = {.kind = kind, .cause = std::move(cause)};
    report();
  }

  void report() {
    timer_.cancel();
    if (failure_ || reply_.done()) close();
    if (ready_) std::exchange(ready_, nullptr)();
  }

  void close() {
    if (link_) std::exchange(link_, nullptr)->transport.close();
  }

  const UpstreamPtr upstream_;
  const LinkSettings& settings_;
  asio::io_context& context_;
  asio::steady_timer timer_;
  Steady::time_point latest_ = Steady::time_point::max();
  UpstreamRequest request_;
  LinkPtr link_;
  Ready ready_;
  std::string input_;
  MessageParser reply_{MessageParser::Kind::response, 65'536};
  std::optional<Failure> failure_;
  bool may_repeat_ = false;
  bool was_sent_ = false;
  bool written_ = false;
};

}  // namespace

std::shared_ptr<UpstreamCall> make_upstream_call(UpstreamPtr upstream, const LinkSettings& settings,
                                                 asio::io_context& context,
                                                 UpstreamRequest request) {
  return std::make_shared<PooledCall>(std::move(upstream), settings, context, std::move(request));
}

}  // namespace sluice::server
