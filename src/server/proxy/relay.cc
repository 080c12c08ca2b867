#include "server/proxy/relay.h"

#include <absl/time/clock.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include "server/log/log.h"
#include "server/models/meter.h"
#include "server/proxy/headers.h"
#include "server/proxy/provider_errors.h"
#include "server/proxy/pushback.h"
#include "server/proxy/quota_headers.h"

namespace sluice::server {
namespace {

using Failure = UpstreamCall::Failure;

Refusal refusal_for(const Failure& failure) {
  if (failure.kind == Failure::Kind::no_descriptor) return all_connections_in_use();
  return {failure.kind == Failure::Kind::timed_out ? 504 : 502,
          "the upstream failed: " + failure.cause};
}

class Relay : public std::enable_shared_from_this<Relay> {
 public:
  Relay(const LinkSettings& links, Monitor& monitor, LoneRefusals& refusals, Leg leg,
        std::function<void(LegEnd)> done)
      : monitor_(monitor),
        refusals_(refusals),
        leg_(std::move(leg)),
        done_(std::move(done)),
        is_safe_to_repeat_(call_.is_model_call() || leg_.request.repeatable),
        upstream_(make_upstream_call(leg_.destination.upstream, links, client_.context(),
                                     std::move(leg_.request))) {}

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
    if (ended_ || refused_ || !meter_ || !meter_->usage().usage_is_next()) {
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
    const bool is_first = status_ == 0;
    if (is_first) read_head(reply.head);
    if (leg_.destination.adapts && may_be_throttled(status_))
      refusal_start_.append(reply.body, 0, kRefusalBytesRead - refusal_start_.size());
    std::optional<std::string> piece =
        meter_ ? meter_->pass(reply.body, reply.done()) : std::exchange(reply.body, {});
    const bool last = reply.done() && !has_unmetered_bytes();
    if (is_first) is_refusal() ? hold_back() : send_head();
    if (!piece) {
      cut();
    } else if (refused_) {
      hold(*piece, last);
    } else {
      send(std::move(*piece), last);
    }
  }

  void read_head(const Head& reply) {
    status_ = reply.status;
    const absl::Time now = answered_at_.emplace(absl::Now());
    if (const auto& caller = leg_.destination.adapts; caller && status_ < 300)
      refusals_.note_success(*caller, now);
    monitor_.on_upstream_reply(leg_.destination.upstream->name, status_);
    if (call_.route && status_ < 300)
      meter_.emplace(*call_.route, call_.config->proxy, reply, call_.added_usage);
  }

  /// Whether this is a reply that another upstream should be tried for.
  [[nodiscard]] bool is_refusal() const {
    return leg_.has_fallback &&
           (may_be_throttled(status_) || (is_safe_to_repeat_ && status_ >= 500) ||
            (meter_ && meter_->usage().failed_before_output()));
  }

  void hold_back() {
    refused_ = true;
    upstream_->hurry(std::chrono::seconds(1));
  }

  void hold(const std::string& piece, bool last) {
    constexpr std::size_t kLongestRefusal = 65'536;
    held_ += piece;
    if (held_.size() > kLongestRefusal) {
      answer({status_ < 400 ? 502 : status_, "the upstream refused the call"});
    } else if (last) {
      end([this] {
        send_head();
        client_.stream(held_, true, nullptr);
      });
    } else {
      advance();
    }
  }

  void send_head() {
    const MessageParser& reply = upstream_->reply();
    const bool rewritten = meter_ && meter_->rewrites();
    QuotaHeaders quotas;
    if (call_.config->proxy.models)
      quotas = quota_headers(leg_.admission, leg_.admitted_at, call_.provider, reply.head);
    if (rewritten) quotas.replaced.emplace_back("Content-Encoding");
    client_.start_stream(
        {.status = status_,
         .reason = reply.head.reason(),
         .headers = client_headers(reply.head, quotas.replaced) + quotas.lines + leg_.limit_headers,
         .length = rewritten ? std::nullopt : reply.content_length()});
  }

  void send(std::string piece, bool last) {
    if (abandoned_) {
      last || !meter_->usage().usage_is_next() ? cut() : advance();
    } else if (last) {
      has_whole_reply_ = true;
      // The end waits for the settlement, so that the client's next call finds its slot free.
      end([this, bytes = std::move(piece)] { client_.stream(bytes, true, nullptr); });
    } else {
      client_.stream(piece, false, [self = shared_from_this()] { self->advance(); });
    }
  }

  void on_failure(const Failure& failure) {
    const std::string& name = leg_.destination.upstream->name;
    if (static LogSampler sampler; sampler.count() > 0) {
      name.empty() ? log(LogLevel::warning, "the upstream failed", {{"cause", failure.cause}})
                   : log(LogLevel::warning, "the upstream failed",
                         {{"upstream", name}, {"cause", failure.cause}});
    }
    if (status_ != 0 && !refused_) {
      cut();
      return;
    }
    if (status_ == 0) {
      monitor_.on_upstream_reply(name, 0);
      // A silent upstream may be at work, so that is no refusal.
      may_be_at_work_ = failure.kind == Failure::Kind::timed_out && upstream_->was_sent();
      refused_ =
          leg_.has_fallback && !may_be_at_work_ && (is_safe_to_repeat_ || !upstream_->was_sent());
    }
    answer(refusal_for(failure));
  }

  void answer(const Refusal& refusal) {
    status_ = refusal.status;
    end([this, refusal] {
      client_.respond(worded(call_.config->proxy.models ? as_provider_error : as_problem, refusal,
                             client_.head()));
    });
  }

  void cut() {
    refused_ = false;
    end([this] { client_.cut(); });
  }

  [[nodiscard]] bool did_no_work() const {
    return !call_.route || !upstream_->was_sent() || refused_ ||
           (status_ >= 300 && !may_be_at_work_);
  }

  /// What the call is taken to have used, as far as the upstream does not say.
  [[nodiscard]] Tokens assumed_usage() const {
    Tokens assumed = leg_.destination.estimate;
    if (!abandoned_) return assumed;
    const bool knows_input = meter_ && meter_->usage().knows_input();
    if (!knows_input) assumed.input += call_.request.unseen_input;
    // Of a reply that is no stream, nothing can be seen until all of it has been paid for.
    if (call_.config->proxy.hang_up != ProxyPolicy::HangUp::seen || !call_.request.streams)
      return assumed;
    return {.input = knows_input ? 0 : assumed.input};
  }

  [[nodiscard]] Charge charge() const {
    if (did_no_work()) return {};
    if (meter_) return meter_->usage().charge(assumed_usage());
    return {.tokens = assumed_usage(), .estimated = true};
  }

  /// Leaving is neither a failure nor a success, or it would be a way to get quota back.
  [[nodiscard]] detail::Ending ending() const {
    const bool failed =
        (upstream_->failure() && !abandoned_) || (meter_ && meter_->usage().failed());
    if (!upstream_->was_sent() || status_ >= 400 || failed) return detail::Ending::failure;
    return has_whole_reply_ ? detail::Ending::success : detail::Ending::unseen;
  }

  [[nodiscard]] detail::Pushback take_pushback() {
    const auto& caller = leg_.destination.adapts;
    // Only a refusal's body tells whether its own caller is to blame.
    if (!caller || !answered_at_ || (status_ >= 300 && !upstream_->reply().done())) return {};
    detail::Pushback found = pushback_in(upstream_->reply().head, refusal_start_, *answered_at_);
    if (found.kind == detail::Pushback::Kind::throttled &&
        refusals_.note_throttled(*caller, *answered_at_))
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
    if (meter_ && call_.request.choices == 1) meter_->usage().end_sole_answer();
    std::exchange(done_, nullptr)(
        {.status = status_,
         .charge = charge(),
         .ending = ending(),
         .pushback = take_pushback(),
         .refused = refused_,
         .tell_client = [self = shared_from_this(), tell = std::move(tell_client)] { tell(); }});
  }

  Monitor& monitor_;
  LoneRefusals& refusals_;
  Leg leg_;
  const ProxiedCall& call_ = leg_.call;
  /// Shared, because the upstream's last callbacks may come after the call is gone.
  const ExchangePtr exchange_ = call_.exchange;
  Exchange& client_ = *exchange_;
  std::function<void(LegEnd)> done_;
  /// Whether another upstream may get the call after this one may have begun on it.
  bool is_safe_to_repeat_;
  std::shared_ptr<UpstreamCall> upstream_;
  std::optional<Meter> meter_;
  std::optional<std::stop_callback<std::function<void()>>> on_hang_up_;
  std::optional<absl::Time> answered_at_;
  /// The start of the body, if the call may have been throttled.
  std::string refusal_start_;
  /// The body of a refusal that is kept from the client.
  std::string held_;
  /// 0 until the upstream answers.
  int status_ = 0;
  bool ended_ = false;
  bool advancing_ = false;
  bool abandoned_ = false;
  bool refused_ = false;
  bool may_be_at_work_ = false;
  bool has_whole_reply_ = false;
};

}  // namespace

void relay(const LinkSettings& links, Monitor& monitor, LoneRefusals& refusals, Leg leg,
           std::function<void(LegEnd)> done) {
  std::make_shared<Relay>(links, monitor, refusals, std::move(leg), std::move(done))->start();
}

}  // namespace sluice::server
