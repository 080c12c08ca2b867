// Written against release 0.2: its new options for rules and for Redis.

#include <sluice/sluice.h>

#include <cstdlib>
#include <future>
#include <iostream>

using namespace std::chrono_literals;
using sluice::Attributes;
using sluice::Limiter;
using sluice::Reason;
using sluice::Rule;
using sluice::TicketStatus;

namespace {

void expect(bool condition, const char* what) {
  if (condition) return;
  std::cerr << "wrong: " << what << '\n';
  std::abort();
}

Limiter limiter_of(const Rule& rule, sluice::ManualClock& clock) {
  return {sluice::Store::memory(sluice::MemoryOptions().clock(clock)), {rule}};
}

sluice::LimitStatus status(const Limiter& limiter, const Attributes& attributes = {}) {
  return limiter.peek(attributes).limits().at(0);
}

void routes(sluice::ManualClock& clock) {
  const Limiter limiter = limiter_of(
      Rule::fixed_window("r", 0, 1min).when("path", sluice::Match::route("/users/*/login")), clock);
  expect(!limiter.acquire({{"path", "/Users/7/login/"}}).allowed() &&
             limiter.acquire({{"path", "/users/7/login/help"}}).allowed(),
         "route");
}

void lockouts(sluice::ManualClock& clock) {
  const Limiter limiter = limiter_of(Rule::sliding_log("r", 2, 1min)
                                         .key({"email"})
                                         .ignore_case({"email"})
                                         .count(sluice::Count::failures)
                                         .clear_on_success(false)
                                         .clear_on_success()
                                         .block({15min, 1h}),
                                     clock);
  const Attributes ann{{"email", "Ann"}};
  const auto attempt = [&](bool success) {
    expect(limiter.acquire(ann).ticket().settle({}, success) == TicketStatus::ok, "attempt");
  };
  attempt(false);
  expect(status(limiter, {{"email", "ANN"}}).used() == 1, "ignore_case");
  attempt(true);
  expect(status(limiter, ann).used() == 0, "clear_on_success");
  attempt(false);
  attempt(false);
  const sluice::Decision denial = limiter.acquire(ann);
  expect(denial.reason() == Reason::blocked && denial.retry_after() == 15min, "block");
  expect(limiter.usage("r").items().at(0).blocked(), "a block in the usage list");
  expect(limiter.reset(ann).allowed() && limiter.acquire(ann).allowed(), "unlocking");
}

void billing(sluice::ManualClock& clock) {
  const Limiter limiter = limiter_of(Rule::fixed_window("r", 5, sluice::CalendarUnit::month)
                                         .key({"customer"})
                                         .limit_from("quota")
                                         .anchor_from("since"),
                                     clock);
  const sluice::Decision decision =
      limiter.acquire({{"customer", "a"}, {"quota", "9"}, {"since", "2025-03-17"}});
  expect(decision.limits().at(0).limit() == 9, "limit_from");
  expect(decision.limits().at(0).reset_after() == std::chrono::days(17 - 5), "anchor_from");
}

void sharing(sluice::ManualClock& clock) {
  const auto share_of_a = [&](const Rule& rule) {
    const Limiter limiter = limiter_of(rule, clock);
    for (const char* team : {"a", "b"}) expect(limiter.acquire({{"team", team}}).allowed(), team);
    const sluice::Page<sluice::KeyUsage> page = limiter.usage("r");
    for (const sluice::KeyUsage& key : page.items())
      if (key.attributes().find("team") == "a") return key.share().value_or(0);
    return 0.0;
  };
  const auto bucket = [] { return Rule::token_bucket("r", 100, 1min); };
  expect(share_of_a(bucket().fair("team")) == 0.5, "equal shares");
  expect(share_of_a(bucket().fair("team", {{"a", 3}})) == 0.75, "weights");
  expect(share_of_a(bucket().fair("team", {{"b", 3}}, 0.2)) == 0.25, "weights with headroom");
}

void adapting(sluice::ManualClock& clock) {
  const auto limit_after = [&](const Rule& rule, bool paused, const auto& report) {
    const Limiter limiter = limiter_of(rule, clock);
    sluice::Decision decision = limiter.acquire({});
    clock.advance(1s);
    expect(report(limiter, decision.ticket()) == TicketStatus::ok, "push-back");
    expect(limiter.peek({}).allowed() != paused, "pause");
    return status(limiter).limit();
  };
  const Rule calls = Rule::concurrency("r", 100).adapt();
  const Rule floored = Rule::concurrency("r", 100).adapt(90);
  const auto own = [](const Limiter&, sluice::Ticket& ticket) { return ticket.settle_throttled(); };
  const auto own_with_pause = [](const Limiter&, sluice::Ticket& ticket) {
    return ticket.settle_throttled(5s);
  };
  const auto detached = [](const Limiter& limiter, sluice::Ticket& ticket) {
    return limiter.settle_throttled(ticket.detach());
  };
  const auto detached_with_pause = [](const Limiter& limiter, sluice::Ticket& ticket) {
    return limiter.settle_throttled(ticket.detach(), 5s);
  };
  const auto asynchronous = [](const Limiter& limiter, sluice::Ticket& ticket) {
    std::promise<TicketStatus> result;
    limiter.settle_throttled_async(ticket.detach(), 5s,
                                   [&](TicketStatus settled) { result.set_value(settled); });
    return result.get_future().get();
  };
  expect(limit_after(floored, false, own) == 90, "floor");
  expect(limit_after(calls, false, own) == 70 && limit_after(calls, true, own_with_pause) == 70,
         "own ticket");
  expect(limit_after(calls, false, detached) == 70 &&
             limit_after(calls, true, detached_with_pause) == 70 &&
             limit_after(calls, true, asynchronous) == 70,
         "detached ticket");
}

// Each of these settings is refused before anything connects.
void redis_options() {
  const auto refused = [](const char* url, const sluice::RedisOptions& options) {
    try {
      static_cast<void>(sluice::Store::redis(url, options));
      return false;
    } catch (const sluice::ConfigError&) {
      return true;
    }
  };
  const char* const socket = "unix:///nonexistent/redis.sock";
  expect(!refused(socket, {}), "a Redis that is down");
  expect(refused(socket, sluice::RedisOptions().cross_slot_batches(false)), "not a cluster");
  expect(refused(socket, sluice::RedisOptions().password_file("/nonexistent")), "password file");
  expect(refused(socket, sluice::RedisOptions().sentinel_password_file("/nonexistent")),
         "the sentinels' password file");
}

}  // namespace

int main() {
  sluice::ManualClock clock(std::chrono::sys_days(std::chrono::year(2026) / 1 / 5));
  routes(clock);
  lockouts(clock);
  billing(clock);
  sharing(clock);
  adapting(clock);
  redis_options();
  expect(to_string(Reason::overloaded) == "overloaded" && to_string(Reason::blocked) == "blocked",
         "reasons");
}
