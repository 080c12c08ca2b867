#include "server/proxy/relay.h"

#include <absl/time/clock.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <functional>

#include "limiter/server_api.h"
#include "server/log/log.h"
#include "server/proxy/headers.h"
#include "server/proxy/meter.h"
#include "server/proxy/provider_errors.h"
#include "server/proxy/pushback.h"

namespace sluice::server {
namespace {

Refusal refusal_for(const UpstreamCall::Failure& failure) {
  using Kind = UpstreamCall::Failure::Kind;
  if (failure.kind == Kind::no_descriptor) return all_connections_in_use();
  return {failure.kind == Kind::timed_out ? 504 : 502, "the upstream failed: " + failure.cause};
}

class Relay : public std::enable_shared_from_this<Relay> {
 public:
  Relay(const Upstream& upstream, Monitor& monitor, LoneRefusals& refusals, ProxiedCall call)
      : monitor_(monitor),
        refusals_(refusals),
        call_(std::move(call)),
        client_(*call_.exchange),
        upstream_(make_upstream_call(upstream, client_.context(), std::move(call_.request))) {}

  void start() {
    on_hang_up_.emplace(client_.hung_up(), [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->on_hang_up();
    });
    advance();
  }

 private:
  void advance() {
    if (ended_ || std::exchange(advancing_, true)) return;
    auto next = [self = shared_from_this()] {
      if (!self->ended_) self->on_progress();
    };
    if (has_unmetered_bytes()) {
      // Posted, so that a highly compressed reply does not keep the thread from other connections.
      boost::asio::post(client_.context(), std::move(next));
    } else {
      upstream_->advance(std::move(next));
    }
  }

  [[nodiscard]] bool has_unmetered_bytes() const {
    return meter_ && meter_->has_more(upstream_->reply().body);
  }

  void on_hang_up() {
    abandoned_ = true;
    if (ended_ || !meter_ || !meter_->usage().usage_is_next()) {
      cut();
      return;
    }
    // Clients often stop reading at the answer's end, a moment before its exact price comes.
    upstream_->hurry(std::chrono::milliseconds(500));
    advance();
  }

  void on_progress() {
    advancing_ = false;
    if (const auto& failure = upstream_->failure()) {
      on_failure(*failure);
      return;
    }
    MessageParser& reply = upstream_->reply();
    if (status_ == 0) begin_reply(reply);
    if (call_.adapts && may_be_throttled(status_))
      refusal_.append(reply.body, 0, kRefusalBytesRead - refusal_.size());
    std::optional<std::string> piece =
        meter_ ? meter_->pass(reply.body, reply.done()) : std::exchange(reply.body, {});
    const bool last = reply.done() && !has_unmetered_bytes();
    if (!piece) {
      cut();
    } else if (abandoned_) {
      last || !meter_->usage().usage_is_next() ? cut() : advance();
    } else if (last) {
      has_whole_reply_ = true;
      // The end waits for the settlement, so that the client's next call finds its slot free.
      end([this, bytes = std::move(*piece)] { client_.stream(bytes, true, nullptr); });
    } else {
      client_.stream(*piece, false, [self = shared_from_this()] { self->advance(); });
    }
  }

  void begin_reply(const MessageParser& reply) {
    status_ = reply.head.status;
    const absl::Time now = answered_at_.emplace(absl::Now());
    if (call_.adapts && status_ < 300) refusals_.note_success(*call_.adapts, now);
    monitor_.on_upstream_reply(status_);
    if (call_.api != ModelApi::none && status_ < 300)
      meter_.emplace(call_.api, call_.config->proxy, reply.head, call_.added_usage);
    const bool rewritten = meter_ && meter_->rewrites();
    client_.start_stream({.status = status_,
                          .reason = reply.head.reason(),
                          .headers = client_headers(reply.head, rewritten) + call_.limit_headers,
                          .length = rewritten ? std::nullopt : reply.content_length()});
  }

  void on_failure(const UpstreamCall::Failure& failure) {
    if (static LogSampler sampler; sampler.count() > 0)
      log(LogLevel::warning, "the upstream failed", {{"cause", failure.cause}});
    if (status_ != 0) {
      cut();
      return;
    }
    monitor_.on_upstream_reply(0);
    const Refusal refusal = refusal_for(failure);
    // A silent upstream may be at work, so that is no refusal.
    if (failure.kind != UpstreamCall::Failure::Kind::timed_out) status_ = refusal.status;
    end([this, refusal] {
      client_.respond(worded(call_.config->proxy.models ? as_provider_error : as_problem, refusal,
                             client_.head()));
    });
  }

  void cut() {
    end([this] { client_.cut(); });
  }

  [[nodiscard]] Tokens charge() const {
    if (!upstream_->was_sent() || status_ >= 300) return {};
    Tokens least = call_.estimate;
    if (abandoned_ && !(meter_ && meter_->usage().knows_input())) least.input += call_.unseen_input;
    return meter_ ? meter_->usage().charge(least) : least;
  }

  /// Leaving is neither a failure nor a success, or it would be a way to get quota back.
  [[nodiscard]] detail::Ending ending() const {
    const bool failed =
        (upstream_->failure() && !abandoned_) || (meter_ && meter_->usage().failed());
    if (!upstream_->was_sent() || status_ >= 400 || failed) return detail::Ending::failure;
    return has_whole_reply_ ? detail::Ending::success : detail::Ending::unseen;
  }

  [[nodiscard]] detail::Pushback take_pushback() {
    // Only a refusal's body tells whether its own caller is to blame.
    if (!call_.adapts || !answered_at_ || (status_ >= 300 && !upstream_->reply().done())) return {};
    detail::Pushback found = pushback_in(upstream_->reply().head, refusal_, *answered_at_);
    if (found.kind == detail::Pushback::Kind::throttled &&
        refusals_.note_throttled(*call_.adapts, *answered_at_))
      return {};
    // A stream's headers are as old as the stream.
    const detail::Micros age = absl::ToInt64Microseconds(absl::Now() - *answered_at_);
    found.pause -= std::clamp<detail::Micros>(age, 0, found.pause);
    return found;
  }

  void end(std::function<void()> tell_client) {
    if (std::exchange(ended_, true)) return;
    // First, so that the slot is not free while the upstream still has the call.
    upstream_->cancel();
    if (!call_.ticket) {
      tell_client();
      return;
    }
    detail::ServerApi::settle(
        call_.ticket,
        {.actual = charge().as_cost(), .ending = ending(), .pushback = take_pushback()},
        [self = shared_from_this(),
         tell_client = std::move(tell_client)](TicketStatus /*status*/) mutable {
          // Handed over whole, so that the relay ends on its connection's thread.
          Exchange& client = self->client_;
          client.run(
              [self = std::move(self), tell_client = std::move(tell_client)] { tell_client(); });
        });
  }

  Monitor& monitor_;
  LoneRefusals& refusals_;
  ProxiedCall call_;
  Exchange& client_;
  std::shared_ptr<UpstreamCall> upstream_;
  std::optional<Meter> meter_;
  std::optional<std::stop_callback<std::function<void()>>> on_hang_up_;
  std::optional<absl::Time> answered_at_;
  /// The start of the body, if the call may have been throttled.
  std::string refusal_;
  /// 0 until the upstream answers.
  int status_ = 0;
  bool ended_ = false;
  bool advancing_ = false;
  bool abandoned_ = false;
  bool has_whole_reply_ = false;
};

}  // namespace

void relay(const Upstream& upstream, Monitor& monitor, LoneRefusals& refusals, ProxiedCall call) {
  std::make_shared<Relay>(upstream, monitor, refusals, std::move(call))->start();
}

}  // namespace sluice::server
