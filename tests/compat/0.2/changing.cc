// Written against release 0.2: cancelling, and limits that change at run time.

#include <sluice/sluice.h>

#include <cstdlib>
#include <future>
#include <iostream>

using namespace std::chrono_literals;
using sluice::Attributes;
using sluice::Ban;
using sluice::CallStatus;
using sluice::Limiter;
using sluice::Page;
using sluice::Reason;
using sluice::StoredOverride;

namespace {

void expect(bool condition, const char* what) {
  if (condition) return;
  std::cerr << "wrong: " << what << '\n';
  std::abort();
}

void cancelling(const Limiter& limiter) {
  const Attributes user{{"user", "cancels"}};
  const auto acquire = [&](const char* id) {
    return limiter.acquire(user, 3, sluice::AcquireOptions().id(id));
  };
  sluice::LimitStatus limit;
  limit = acquire("sent").limits().at(0);
  expect(limit.used() == 3, "used");
  expect(limiter.cancel("sent").changed() == 1 && limiter.peek(user).limits().at(0).used() == 0,
         "cancel");
  std::promise<CallStatus> result;
  const Limiter::StatusCallback done = [&](CallStatus status) {
    result.set_value(std::move(status));
  };
  limiter.cancel_async("late", done);
  expect(result.get_future().get().ok() && acquire("late").reason() == Reason::cancelled,
         "cancel_async");
}

void overrides(const Limiter& limiter) {
  const Attributes app{{"app", "a"}};
  const CallStatus set =
      limiter.set_overrides({StoredOverride("bucket", app, 20).burst(30).lifetime(1h)});
  expect(set.ok() && set.reason() == Reason::ok && set.changed() == 1 &&
             limiter.peek(app).limits().at(0).remaining() == 30,
         "override");
  const Page<StoredOverride> page = limiter.overrides();
  const StoredOverride& item = page.items().at(0);
  expect(page.status().ok() && page.cursor().empty() && item.rule() == "bucket" &&
             item.attributes().names() == std::vector<std::string>{"app"} && item.limit() == 20 &&
             item.burst() == 30 && item.lifetime() == 1h,
         "listed override");
  const CallStatus bad = limiter.set_overrides({{"bucket", app, 1}, {"bucket", app, -1}});
  expect(!bad.ok() && bad.reason() == Reason::invalid_request && bad.field() == "[1].limit" &&
             !bad.message().empty(),
         "bad override");
  expect(limiter.set_overrides({{"bucket", app, std::nullopt}}).changed() == 1 &&
             limiter.overrides("").items().empty(),
         "removed override");
}

void bans(const Limiter& limiter) {
  const Attributes address{{"ip", "198.51.100.9"}};
  expect(limiter.set_bans({Ban(address).lifetime(1h).note("abuse")}).changed() == 1 &&
             limiter.acquire(address).reason() == Reason::blocked,
         "ban");
  const Page<Ban> page = limiter.bans();
  const Ban& item = page.items().at(0);
  expect(item.attributes().find("ip") == "198.51.100.9" && item.lifetime() == 1h &&
             item.note() == "abuse",
         "listed ban");
  expect(limiter.set_bans({Ban(address).lifetime(0s)}).changed() == 1 &&
             limiter.bans("").items().empty() && limiter.acquire(address).allowed(),
         "lifted ban");
}

void credits_and_usage(const Limiter& limiter) {
  const Attributes user{{"user", "pays"}};
  expect(limiter.credit("window", user, 10, "invoice").changed() == 1, "credit");
  expect(limiter.credit("window", user, 10, "invoice").changed() == 0, "repeated credit");
  expect(limiter.acquire(user, 15).allowed(), "spending a credit");
  const Page<sluice::KeyUsage> page = limiter.usage("window", 0.75);
  const sluice::KeyUsage& key = page.items().at(0);
  expect(key.attributes().find("user") == "pays" && key.limit() == 20 && key.used() == 15 &&
             key.remaining() == 5 && key.reset_after() == 1min && !key.blocked() &&
             !key.limit_assumed() && !key.share(),
         "usage");
  expect(limiter.usage("window", 0.8, "").items().empty(), "usage above");
}

}  // namespace

int main() {
  sluice::ManualClock clock(std::chrono::sys_days(std::chrono::year(2026) / 1 / 5));
  const Limiter limiter(sluice::Store::memory(sluice::MemoryOptions().clock(clock)),
                        {sluice::Rule::fixed_window("window", 10, 1min).key({"user"}),
                         sluice::Rule::token_bucket("bucket", 10, 1min).key({"app"})});
  cancelling(limiter);
  overrides(limiter);
  bans(limiter);
  credits_and_usage(limiter);
}
