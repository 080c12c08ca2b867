#include "store/upkeep/news.h"

namespace sluice::detail {
namespace {

constexpr std::string_view kNewsKey = "{all}freed";
/// How long the store keeps news, and goes on taking them after the last listener has left.
constexpr Micros kNewsLifetime = 3 * kSecond;
constexpr Micros kLongestGap = 2 * kSecond;
constexpr Micros kLongestDeafness = 500 * kMillisecond;
/// Listening goes on for this long without waiters, since each new start has to wake them all.
constexpr Micros kLinger = kSecond;

constexpr Micros kPauseWithListeners = 50 * kMillisecond;
constexpr Micros kPauseWithoutListeners = 100 * kMillisecond;
constexpr Micros kPauseAfterFailure = 250 * kMillisecond;

constexpr std::size_t kMostUnsent = 65'536;
constexpr std::size_t kMostInOneTrade = 2048;

}  // namespace

void News::listen(const std::weak_ptr<Listener>& listener) {
  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find_if(subscriptions_, [&](const Subscription& one) {
    return !one.listener.owner_before(listener) && !listener.owner_before(one.listener);
  });
  (known != subscriptions_.end() ? *known : subscriptions_.emplace_back(listener, 0)).last_waiting =
      channel_.now();
  start();
}

void News::on_answer(const Operation& operation, const Result& result) {
  if (result.status != Status::ok && result.status != Status::lease_lost) return;
  const auto* settle = std::get_if<Settle>(&operation);
  if (settle == nullptr && !std::holds_alternative<Refund>(operation) &&
      !std::holds_alternative<Reset>(operation))
    return;
  const Checks& checks = checks_of(operation);
  for (std::size_t i = 0; i < checks.size() && unsent_.size() < kMostUnsent; ++i) {
    const bool frees = settle == nullptr || settle->actual[i] < checks[i].claim.cost;
    if (frees && checks[i].needs_ticket()) unsent_.insert(checks[i].key);
  }
  if (unsent_.empty()) return;
  const std::scoped_lock lock(mutex_);
  start();
}

void News::flush() {
  if (!unsent_.empty() && channel_.reachable(kNewsKey)) trade(false, [](Micros /*pause*/) {});
}

void News::start() {
  if (!std::exchange(is_running_, true)) channel_.after(0, [this] { take_turn(); });
}

void News::take_turn() {
  const Listeners listeners = current_listeners();
  const bool listening = !listeners.empty();
  if (!listening) {
    listened_at_.reset();
    deaf_since_.reset();
    is_working_ = true;
  } else if (!deaf_since_) {
    deaf_since_ = channel_.now();
  } else if (channel_.now() - *deaf_since_ > kLongestDeafness && is_working_.exchange(false)) {
    for (const auto& listener : listeners) listener->on_gap();
  }
  if (const std::scoped_lock lock(mutex_); subscriptions_.empty() && unsent_.empty()) {
    is_running_ = false;
    return;
  }
  const auto next_turn = [this](Micros pause) { channel_.after(pause, [this] { take_turn(); }); };
  if (channel_.reachable(kNewsKey)) {
    trade(listening, next_turn);
  } else {
    next_turn(kPauseWithoutListeners);
  }
}

News::Listeners News::current_listeners() {
  Listeners listeners;
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(subscriptions_, [now = channel_.now()](const Subscription& one) {
      return one.listener.expired() || now - one.last_waiting > kLinger;
    });
    for (const Subscription& one : subscriptions_) {
      if (auto listener = one.listener.lock()) listeners.push_back(std::move(listener));
    }
  }
  for (const auto& listener : listeners) {
    if (listener->is_waiting()) listen(listener);
  }
  return listeners;
}

void News::trade(bool listening, std::function<void(Micros pause)> then) {
  const Micros now = channel_.now();
  const bool has_place = listening && listened_at_ && now - *listened_at_ < kLongestGap;
  TradeNews trade{.list = {.key = std::string(kNewsKey), .lifetime = kNewsLifetime},
                  .listening = listening};
  if (has_place) trade.after = last_heard_;
  while (!unsent_.empty() && trade.freed.size() < kMostInOneTrade)
    trade.freed.push_back(std::move(unsent_.extract(unsent_.begin()).value()));
  const OperationPtr operation = make_operation(Aside(std::move(trade)));
  channel_.send(
      operation, now + channel_.timeout(),
      [this, operation, now, then = std::move(then)](Result&& result) {
        const auto& sent = std::get<TradeNews>(std::get<Aside>(*operation));
        const auto* news = result.answer<HeardNews>();
        if (news == nullptr) {
          if (result.is_unanswered()) unsent_.insert(sent.freed.begin(), sent.freed.end());
          then(kPauseAfterFailure);
          return;
        }
        if (sent.listening) {
          listened_at_ = now;
          hear(*news, sent.after.has_value());
        } else if (!news->had_listeners) {
          unsent_.clear();
        }
        then(sent.listening || news->had_listeners ? kPauseWithListeners : kPauseWithoutListeners);
      });
}

void News::hear(const HeardNews& news, bool had_place) {
  last_heard_ = news.last;
  deaf_since_.reset();
  is_working_ = true;
  for (const auto& listener : current_listeners()) {
    if (!had_place || !news.had_listeners) listener->on_gap();
    for (const std::string& key : news.freed) listener->on_freed(key);
  }
}

}  // namespace sluice::detail
