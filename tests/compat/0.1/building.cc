// Written against release 0.1: every way to build a rule, a store and a limiter.

#include <sluice/sluice.h>

#include <iostream>

using namespace std::chrono_literals;
using sluice::Match;
using sluice::Override;
using sluice::Rule;

namespace {

std::vector<Rule> every_rule() {
  const Match match = Match::any_of(
      {"a", Match::prefix("b"), Match::regex("c"), Match::cidr("10.0.0.0/8"), Match::negate("d")});
  const auto numbers = [&] { return Override().when("user", match); };
  return {Rule::fixed_window("fixed", 5, 1min).align(sluice::Align::first_request).shards(2),
          Rule::fixed_window("month", 5, sluice::CalendarUnit::month).timezone("Europe/Paris"),
          Rule::sliding_log("log", 5, 1min)
              .key({"user"})
              .when("user", match)
              .count(sluice::Count::attempts)
              .missing(sluice::Missing::reject),
          Rule::sliding_window("sliding", 5, 1min).buckets(6).strict().shadow().unit("tokens"),
          Rule::weighted_window("weighted", 5, 1min)
              .on_failure(sluice::OnFailure::deny)
              .local_guard(5, 1s)
              .remember_denials()
              .prefetch(),
          Rule::token_bucket("token", 5, 1min)
              .burst(9)
              .prefetch(2)
              .add_override(numbers().limit(7).window(1s).burst(8)),
          Rule::leaky_bucket("leaky", 5, 1min)
              .max_wait(1s)
              .queue(2)
              .add_override(numbers().max_wait(2s).queue(3)),
          Rule::concurrency("calls", 5).lease(1s).add_override(numbers().lease(2s))};
}

bool refuses_a_bad_url() {
  const auto options = sluice::RedisOptions()
                           .timeout(1s)
                           .key_prefix("p:")
                           .max_pending(9)
                           .username("u")
                           .password("p")
                           .sentinel_credentials("u", "p")
                           .tls_ca("ca")
                           .tls_client_certificate("cert", "key")
                           .tls_server_name("name")
                           .log([](sluice::LogLevel /*level*/, std::string_view /*message*/) {});
  try {
    return !sluice::Store::redis("not a URL", options).ready();
  } catch (const sluice::ConfigError& error) {
    std::cout << error.field() << ": " << error.what() << '\n';
    return true;
  }
}

}  // namespace

int main() {
  const sluice::Store store = sluice::Store::memory(sluice::MemoryOptions().max_keys(99));
  const auto options = sluice::LimiterOptions()
                           .max_waiters(9)
                           .id_lifetime(1min)
                           .ticket_lifetime(1min)
                           .local_share(0.5)
                           .allow_on_failure(1s, 9);
  const sluice::Limiter limiter(store, every_rule(), options);
  const sluice::Decision decision = limiter.acquire({{"user", "a"}});
  const bool built = decision.allowed() && decision.limits().size() == 8 && store.ready();
  return built && every_rule().front().name() == "fixed" && refuses_a_bad_url() ? 0 : 1;
}
