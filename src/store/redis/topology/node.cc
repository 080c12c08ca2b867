#include "store/redis/topology/node.h"

#include <fmt/format.h>

#include "store/redis/protocol/aside_calls.h"
#include "store/redis/protocol/batch_reply.h"
#include "store/redis/protocol/errors.h"
#include "support/thread.h"

namespace sluice::detail {
namespace {

/// Answering a call takes this thread's time, so one round must not shed too many.
constexpr int kWeightOfShedding = 8;
/// A follower (see Batch) that turns out to fit needs a second round trip. A call with no time for
/// that is made a follower only if its counters have this many entries in the batch already.
constexpr int kEntriesOfAFlood = 4;
constexpr int kAlone = -1;
constexpr int kAnySlot = -2;
constexpr Micros kPauseAfterRefusal = 100 * kMillisecond;
constexpr Micros kFirstBackOff = 10 * kMillisecond;
// Short enough to be back within a second of Redis, even after an attempt that hangs.
constexpr Micros kLongestBackOff = 320 * kMillisecond;

template <typename Action>
void for_each_call(const Batch& batch, Action action) {
  for (const Batch::Entry& entry : batch.entries()) {
    std::ranges::for_each(entry.calls, action);
    std::ranges::for_each(entry.followers, action);
  }
}

}  // namespace

Node::Node(const Site& site, Address address, Hooks hooks)
    : site_(site),
      address_(std::move(address)),
      hooks_(std::move(hooks)),
      reconnect_(site.loop),
      next_look_(site.loop) {
  if (hooks_.owns) prober_.owns = [this](int slot) { return hooks_.owns(*this, slot); };
  connect();
}

void Node::connect() {
  connection_ = std::make_unique<Connection>(
      site_.loop, site_.target(address_), [this](const Trouble& trouble) { on_trouble(trouble); });
  // INFO tells the policy also where CONFIG is forbidden. The script waits for its answer, because
  // Redis hangs up on a large command from a client that has not logged in.
  connection_->send(command({"INFO", "memory"}), [this](Reply reply) {
    if (const std::string_view error = reply.error().value_or(""); error.starts_with("NOAUTH")) {
      on_trouble(setup_trouble(error));
      return;
    }
    warnings_.check_eviction(address_, reply);
    prober_.greet(*connection_, [this](Reply answer) { on_greeting(answer); });
  });
}

void Node::check_expiry_setting() {
  if (serving_) warnings_.check_expiry(address_, *connection_);
}

bool Node::is_answering() const {
  // If this thread was held up, the reply may be here already.
  return serving_ && !pacer_.is_too_slow() &&
         (!pacer_.is_silent(steady_micros()) || connection_->has_unread());
}

void Node::on_greeting(Reply reply) {
  const std::optional<Micros> now = time_of(reply);
  if (!now) {
    on_trouble(setup_trouble(reply.error().value_or("it does not run the script")));
    return;
  }
  note_time(*now);
  if (trouble_) {
    site_.settings.log(LogLevel::info, fmt::format("Redis at {} is answering again; decisions are "
                                                   "exact",
                                                   address_.to_string()));
  }
  trouble_.reset();
  if (dialect_.uses_module())
    site_.settings.log(LogLevel::info,
                       fmt::format("Redis at {} has the Sluice module", address_.to_string()));
  serving_ = tried_ = true;
  failures_ = 0;
  check_expiry_setting();
  prober_.check_mixing_if_due(*connection_, address_, steady_micros());
  send_soon();
  hooks_.on_change();
}

void Node::note_time(Micros redis_now) {
  clock_ = {.last_seen = redis_now, .offset = redis_now - steady_micros()};
}

void Node::on_trouble(const Trouble& trouble) {
  const bool was_serving = serving_;
  const std::string message =
      fmt::format("Redis at {} is unavailable: {}", address_.to_string(), trouble.message);
  const Trouble::Kind kind = trouble.kind;
  disconnect(message);
  // Proxies and idle timeouts close healthy connections, so one new attempt comes before any alarm.
  if (was_serving && kind == Trouble::Kind::closed) {
    connect();
  } else {
    open_breaker({.kind = kind, .message = message});
  }
}

void Node::disconnect(std::string_view why) {
  connection_.reset();
  serving_ = false;
  pacer_.on_disconnect();
  for (const Batch& batch : std::exchange(in_flight_, {})) {
    for_each_call(batch, [&](const CallPtr& call) {
      if (call->in_doubt && !is_repeatable(*call->operation)) {
        site_.calls.fail(call, why);
      } else {
        call->resent = call->in_doubt;
        returned_.push_back(call);
      }
    });
  }
}

void Node::open_breaker(Trouble trouble) {
  if (!trouble_ ||
      (trouble.kind == Trouble::Kind::misconfigured && trouble_->kind != trouble.kind)) {
    site_.report(trouble, "decisions are degraded");
  }
  const std::string why = trouble.message;
  trouble_ = std::move(trouble);
  tried_ = true;
  const Micros pause = std::min(kLongestBackOff, kFirstBackOff << std::min(failures_++, 10));
  reconnect_.after((pause / 2) + jitter(pause / 2), [this] { connect(); });
  for (const auto& calls :
       {std::exchange(urgent_, {}), std::exchange(returned_, {}), waiting_.take_all()}) {
    for (const CallPtr& call : calls) site_.calls.fail(call, why);
  }
  hooks_.on_change();
}

void Node::move_to(Address address) {
  disconnect("the primary changed");
  address_ = std::move(address);
  reconnect_ = Alarm(site_.loop);
  connect();
}

void Node::enqueue(CallPtr call) {
  if (trouble_) {
    site_.calls.fail(call, trouble_->message);
    return;
  }
  call->urgent ? urgent_.push_back(std::move(call)) : waiting_.push(std::move(call));
  send_soon();
}

void Node::send_soon() {
  if (std::exchange(send_posted_, true)) return;
  site_.loop.post([weak = std::weak_ptr(self_)] {
    if (const auto self = weak.lock()) (*self)->send_batches();
  });
}

void Node::send_batches() {
  send_posted_ = false;
  if (!returned_.empty()) waiting_.put_back(std::exchange(returned_, {}));
  if (!serving_ || !has_unsent()) return;
  const Micros now = steady_micros();
  // An idle connection sends at once. A busy one gathers calls for a moment, or until it has
  // enough.
  if (waiting_.size() < Batch::kCapacity && urgent_.empty() && now < pacer_.gather_until()) {
    look_again_after(pacer_.gather_until() - now);
    return;
  }
  prober_.check_mixing_if_due(*connection_, address_, now);
  add_urgent_calls(now);
  if (const int room = pacer_.room(now); room > 0)
    waiting_.serve(room, now + pacer_.expected_time() + (site_.timeout() / 10),
                   [&](CallPtr&& call) { return take(std::move(call), now); });
  for (auto& [slot, batch] : forming_) send(std::move(batch));
  forming_.clear();
  connection_->flush();
  if (waiting_.size() == 0 && returned_.empty()) return;
  if (!pacer_.is_silent(now)) waiting_.sort_into_lanes();
  if (waiting_.has_busy_keys()) pacer_.on_flood(now);
  look_again_after(kMillisecond);
}

int Node::take(CallPtr call, Micros now) {
  // Sending a call that has waited too long to be back in time would only delay the next.
  if (waiting_.is_congested() && call->deadline - now < pacer_.expected_time() &&
      !pacer_.is_too_slow()) {
    site_.calls.give_up(call);
    return kWeightOfShedding;
  }
  const bool may_go = call->own || now < refusing_until_ || site_.clear_way_for(*call);
  add_urgent_calls(now);
  if (may_go) return add_to_batch(std::move(call), now);
  returned_.push_back(std::move(call));
  return 0;
}

void Node::add_urgent_calls(Micros now) {
  if (urgent_.empty()) return;
  for (CallPtr& call : std::exchange(urgent_, {})) {
    if (!call->answered()) add_to_batch(std::move(call), now);
  }
}

int Node::add_to_batch(CallPtr call, Micros now) {
  const auto should_follow = [&](const Call& candidate, int entries) {
    const bool has_second_trip = candidate.deadline - now > 3 * pacer_.link_time();
    return (has_second_trip || entries >= kEntriesOfAFlood) &&
           denials_.has(checks_of(*candidate.operation), now);
  };
  Call& added = *call;
  const bool alone = added.alone || std::holds_alternative<Aside>(*added.operation);
  const int shared_slot = mixing_.allows(added.slot) ? kAnySlot : added.slot;
  const int slot = alone ? kAlone : shared_slot;
  Batch& batch = forming_[slot];
  const int weight_before = batch.weight();
  added.in_doubt = !batch.add(std::move(call), should_follow) || added.resent;
  const int weight = batch.weight() - weight_before;
  if (alone || batch.full()) send(std::move(forming_.extract(slot).mapped()));
  return weight;
}

void Node::look_again_after(Micros delay) {
  if (!next_look_.is_set()) next_look_.after(delay, [this] { send_batches(); });
}

void Node::send(Batch batch) {
  const bool is_aside = aside_in(batch) != nullptr;
  if (site_.settings.on_batch && !is_aside) site_.settings.on_batch(batch.calls());
  if (std::exchange(batch.entries().front().calls.front()->asking, false)) {
    connection_->append(command({"ASKING"}), [](Reply /*ok*/) {});
  }
  const bool module = dialect_.uses_module() && !is_aside;
  connection_->append(dialect_.command_for(batch, clock_),
                      [this, module](Reply reply) { on_reply(reply, module); });
  pacer_.on_sent(batch.weight(), steady_micros());
  in_flight_.push_back(std::move(batch));
}

void Node::on_reply(Reply reply, bool module) {
  const Batch batch = std::move(in_flight_.front());
  in_flight_.pop_front();
  pacer_.on_reply(steady_micros());
  for_each_call(batch, [&](const CallPtr& call) { call->in_doubt = call->resent; });
  if (const Aside* aside = aside_in(batch); aside != nullptr && !reply.error()) {
    const CallPtr& call = batch.entries().front().calls.front();
    call->answered_at = steady_micros();
    site_.calls.answer(call, read_aside_reply(*aside, reply, site_.key_prefix));
  } else if (const std::optional<Micros> redis_now = time_of(reply)) {
    on_results(batch, reply, *redis_now);
  } else {
    on_refusal(batch, reply.error().value_or("ERR the reply is not a batch's"), module);
  }
  if (batch.full() && serving_) {
    // Redis can start on the calls that these answers set off while the next reply is being read.
    site_.take_inbox();
    send_batches();
  }
  // Posted after the answers, so that the calls they set off join the next batch.
  if (has_unsent()) send_soon();
}

void Node::on_results(const Batch& batch, Reply reply, Micros redis_now) {
  note_time(redis_now);
  refusing_until_ = 0;
  const Micros now = redis_now - clock_.offset;
  const std::size_t returned_before = returned_.size();
  const std::vector<int> bounced_slots = read_batch_reply(
      batch, reply, redis_now, [&](const CallPtr& call, std::optional<Result>&& result) {
        if (!result) {
          send_again(call);
          return;
        }
        if (result->status == Status::ok && !result->admitted && !result->outcomes.empty())
          denials_.note(checks_of(*call->operation), now);
        call->answered_at = now;
        site_.calls.answer(call, std::move(*result));
      });
  for (const int slot : bounced_slots) mixing_.keep_apart(slot, now);
  for (std::size_t i = returned_before; i < returned_.size(); ++i)
    denials_.forget(checks_of(*returned_[i]->operation));
}

void Node::send_again(const CallPtr& call) {
  if (call->answered()) {
    site_.calls.answer(call, {.status = Status::unavailable});
  } else {
    returned_.push_back(call);
  }
}

void Node::on_refusal(const Batch& batch, std::string_view error, bool module) {
  const bool script_lost = module ? means_no_module(error) : error.starts_with("NOSCRIPT");
  if (script_lost && dialect_.uses_module() && error.ends_with("version")) {
    site_.settings.log(LogLevel::warning,
                       fmt::format("Redis at {} has a Sluice module that is too old for these "
                                   "rules, so the script is used; upgrade the module",
                                   address_.to_string()));
  }
  if (script_lost) dialect_.start_over(false);
  if (script_lost && module) mixing_.start_over();
  if (batch.crosses_slots() && !script_lost) mixing_.pause(steady_micros());
  if (batch.crosses_slots() && !means_half_run(error)) {
    // The error is about one of its slots at most. Sent apart, each call gets its own.
    for_each_call(batch, [this](const CallPtr& call) { send_again(call); });
    return;
  }
  const std::string why =
      fmt::format("Redis at {} answered: {}{}", address_.to_string(), error,
                  error.starts_with("MOVED") ? "; a cluster needs redis+cluster://" : "");
  for_each_call(batch, [&](const CallPtr& call) {
    if (script_lost || call->answered()) {
      send_again(call);
    } else if (!(hooks_.on_refusal && hooks_.on_refusal(call, error, *this))) {
      if (aside_in(batch) == nullptr) refusing_until_ = steady_micros() + kPauseAfterRefusal;
      site_.calls.fail(call, why);
    }
  });
  if (means_down(error)) on_trouble({.kind = Trouble::Kind::down, .message = std::string(error)});
}

}  // namespace sluice::detail
