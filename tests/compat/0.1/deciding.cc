// Written against release 0.1: every call of a limiter.

#include <sluice/sluice.h>

#include <cstdlib>
#include <iostream>

using namespace std::chrono_literals;
using sluice::Decision;
using sluice::TicketStatus;

namespace {

void expect(bool condition, const char* what) {
  if (condition) return;
  std::cerr << "wrong: " << what << '\n';
  std::abort();
}

void blocking_calls(const sluice::Limiter& limiter, sluice::ManualClock& clock) {
  const auto user = sluice::Attributes().set("user", "a");
  const auto options = sluice::AcquireOptions().id("i").max_wait(0s).hold(false).stop_token({});
  Decision first = limiter.acquire(user, sluice::Cost(1).set("tokens", 60), options);
  expect(first.allowed() && !first.degraded() && !first.repeated() && first.wait() == 0s,
         "admission");
  const Decision second = limiter.peek(user, {{"tokens", 60}});
  expect(second.reason() == sluice::Reason::over_limit &&
             to_string(second.reason()) == "over_limit" && second.retryable() &&
             second.retry_after() == 1min && second.field().empty() && second.message().empty(),
         "denial");
  const sluice::LimitStatus& limit = second.limits().at(0);
  expect(limit.name() == "r" && limit.unit() == "tokens" && !limit.allowed() && !limit.shadow() &&
             limit.limit() == 100 && limit.remaining() == 40 && limit.window() == 1min &&
             limit.reset_after() == 1min && limit.retry_after() == 1min,
         "limit");
  expect(first.ticket() && !first.ticket().lost() &&
             first.ticket().settle({{"tokens", 10}}, true) == TicketStatus::ok,
         "ticket");
  clock.advance(1s);
  clock.set(clock.now() + 1s);
  const std::string ticket = limiter.acquire(user).ticket().detach();
  expect(limiter.renew(ticket) == TicketStatus::ok && limiter.settle(ticket) == TicketStatus::ok,
         "detached ticket");
  expect(limiter.reset(user, {"r"}).allowed(), "reset");
}

void asynchronous_calls(const sluice::Limiter& limiter) {
  int answers = 0;
  const auto decided = [&](const Decision& decision) { answers += decision.allowed() ? 1 : 0; };
  const auto settled = [&](TicketStatus status) {
    answers += status == TicketStatus::unknown ? 1 : 0;
  };
  limiter.acquire_async({}, decided);
  limiter.acquire_async({}, 1, decided);
  limiter.acquire_async({}, 1, {}, decided);
  limiter.peek_async({}, 1, decided);
  limiter.reset_async({}, {}, decided);
  limiter.settle_async("x", {}, true, settled);
  limiter.renew_async("x", settled);
  expect(limiter.submit({}, 1, {}, decided).get().allowed() && answers == 8, "callbacks");
}

}  // namespace

int main() {
  sluice::ManualClock clock;
  const sluice::Limiter limiter(sluice::Store::memory(sluice::MemoryOptions().clock(clock)), {});
  limiter.reload(
      sluice::parse_rules("rules: [{name: r, key: user, unit: tokens, algorithm: sliding_log, "
                          "limit: 100, window: 1m}]"));
  blocking_calls(limiter, clock);
  asynchronous_calls(limiter);
  limiter.stop_waiting();
}
