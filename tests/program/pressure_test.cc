// The server under a flood, during an outage and with its memory full.
#include <gmock/gmock.h>

#include "tests/support/http_flood.h"
#include "tests/support/redis_server.h"
#include "tests/support/sluice_server.h"

namespace sluice::test {
namespace {

using testing::HasSubstr;

std::string call_of(const std::string& tenant) { return agent_call(tenant, 100); }

TEST(ServerPressure, FloodHoldsOnlyItsSlotsAndSparesOthers) {
  RedisServer redis;
  const SluiceServer server(kAgentRules, {"--redis", redis.url(), "--redis-timeout", "2s"});
  ASSERT_EQ(server.post("/v1/acquire", agent_call("spent", 50'000)).status, 200);
  HttpClient bystander(server.port());
  HttpFlood flood(server.port(), 6000,
                  [](std::int64_t number) { return agent_call("a", number % 900); });
  for (int i = 0; i < 5 || flood.answers < 24'000; ++i) {
    const HttpReply reply = bystander.post("/v1/acquire", call_of(std::to_string(i)));
    ASSERT_EQ(reply.status, 200);
    ASSERT_EQ(reply.at("/degraded"), "false");
    ASSERT_EQ(bystander.post("/v1/acquire", call_of("spent")).status, 429);
  }
  flood.stop();
  EXPECT_EQ(flood.admitted, 3);
  EXPECT_EQ(flood.degraded, 0);
  EXPECT_EQ(flood.denied + flood.shed + 3, flood.answers);
}

TEST(ServerPressure, ShedRequestIsToldWhyAndWhenToComeBack) {
  const RedisServer redis;
  const SluiceServer server(
      "rules: [{name: r, algorithm: token_bucket, limit: 9, window: 1h}]",
      {"--redis", redis.url(), "--redis-timeout", "10s", "--redis-max-pending", "1"});
  redis.pause();
  HttpClient first(server.port());
  HttpClient second(server.port());
  first.send(HttpClient::request("POST /v1/acquire", "{}"));
  second.send(HttpClient::request("POST /v1/acquire", "{}"));
  ASSERT_TRUE(eventually([&] {
    return server.get("/metrics").body.find(R"(reason="overloaded"} 1)") != std::string::npos;
  }));
  const HttpReply shed = server.post("/v1/acquire", "{}");
  EXPECT_EQ(shed.status, 429);
  EXPECT_EQ(shed.at("/reason"), "overloaded");
  EXPECT_EQ(shed.headers.at("retry-after"), "1");
  EXPECT_FALSE(shed.headers.contains("ratelimit") || shed.headers.contains("sluice-degraded"));
  const HttpReply at_hook = server.get("/v1/auth");
  EXPECT_EQ(at_hook.status, 429);
  EXPECT_THAT(at_hook.body, HasSubstr("overloaded"));
  EXPECT_THAT(server.get("/metrics").body, HasSubstr(R"(outcome="denied",rule="r"} 0)"));
  redis.resume();
}

TEST(ServerPressure, DegradedAnswersShowBeforeTheBreakerOpens) {
  const RedisServer redis;
  const SluiceServer server(
      "rules: [{name: month, algorithm: fixed_window, limit: 2, window: 1mo}]",
      {"--redis", redis.url(), "--redis-timeout", "1s"});
  for (int i = 0; i < 2; ++i)
    EXPECT_FALSE(server.get("/v1/auth").headers.contains("sluice-degraded"));
  redis.pause();
  const HttpReply reply = server.get("/v1/auth");
  EXPECT_EQ(reply.status, 429);
  EXPECT_EQ(reply.headers.at("sluice-degraded"), "true");
  EXPECT_THAT(reply.headers.at("ratelimit"), HasSubstr("r=0"));
  EXPECT_THAT(server.get("/metrics").body,
              testing::AllOf(HasSubstr("\nsluice_degraded_decisions_total 1\n"),
                             HasSubstr("\nsluice_redis_breaker_open 0\n")));
  redis.resume();
}

TEST(ServerPressure, FullMemoryDuringAnOutageStillLetsAllowRulesThrough) {
  SluiceServer server(
      R"(rules:
  - {name: open, key: [user], algorithm: token_bucket, limit: 9, window: 1h, on_failure: allow}
  - {name: trial, key: [job], algorithm: token_bucket, limit: 9, window: 1h, unit: tokens, shadow: true}
  - {name: kept, key: [team], algorithm: token_bucket, limit: 9, window: 1h})",
      {"--redis", "redis://127.0.0.1:" + std::to_string(free_port()), "--max-keys", "10"});
  const auto status_for = [&](const std::string& attribute, int number) {
    return server
        .post("/v1/acquire",
              R"({"attributes":{")" + attribute + R"(":")" + std::to_string(number) + R"("}})")
        .status;
  };
  for (int i = 0; i < 30; ++i) ASSERT_EQ(status_for("user", i), 200);
  for (int i = 0; i < 3; ++i) {
    const HttpReply job =
        server.post("/v1/acquire", R"({"attributes":{"job":)" + std::to_string(i) + "}}");
    ASSERT_EQ(
        server
            .post("/v1/settle", R"({"cost":{"tokens":5},"ticket":")" + job.at("/ticket") + R"("})")
            .status,
        200);
  }
  for (int i = 0; i < 6; ++i) ASSERT_EQ(status_for("team", i), i < 5 ? 200 : 503);
  EXPECT_EQ(status_for("user", 99), 200);
  EXPECT_THAT(server.get("/metrics").body,
              testing::AllOf(HasSubstr("\nsluice_memory_full_total 1\n"),
                             HasSubstr("\nsluice_outage_records_pending 39\n")));
  server.stop();
  EXPECT_THAT(server.process().errors(),
              testing::AllOf(HasSubstr("--local-share"), HasSubstr("--max-keys")));
}

TEST(ServerPressure, FullMemoryStoreIsLoggedOnceAndCounted) {
  SluiceServer server(
      "rules: [{name: r, key: [tenant], algorithm: token_bucket, limit: 9, window: 1h}]",
      {"--max-keys", "2"});
  for (int i = 0; i < 5; ++i)
    EXPECT_EQ(server.post("/v1/acquire", call_of(std::to_string(i))).status, i < 2 ? 200 : 503);
  EXPECT_THAT(server.get("/metrics").body,
              testing::AllOf(HasSubstr("\nsluice_memory_full_total 3\n"),
                             HasSubstr("\nsluice_memory_keys 2\n"),
                             HasSubstr("\nsluice_memory_max_keys 2\n")));
  server.stop();
  const std::string log = server.process().errors();
  EXPECT_THAT(log, HasSubstr("warning the memory store is full"));
  EXPECT_EQ(log.find("is full"), log.rfind("is full"));
}

}  // namespace
}  // namespace sluice::test
