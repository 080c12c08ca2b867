#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "tests/support/redis_server.h"
#include "tests/support/sluice_server.h"

namespace sluice::test {
namespace {

using testing::HasSubstr;

const char* const kHttpRules = R"(rules:
  - {name: 每分钟 "x", key: [user], algorithm: sliding_log, limit: 2, window: 1h}
  - {name: budget, when: {model: big}, algorithm: sliding_log, limit: 100, window: 2h, unit: tokens}
  - {name: slots, when: {model: big}, algorithm: concurrency, limit: 1}
  - {name: trial, key: [user], algorithm: sliding_log, limit: 1, window: 1h, shadow: true}
  - {name: queue, key: [queue], algorithm: leaky_bucket, limit: 1, window: 1h, queue: 3}
  - {name: brisk, key: [brisk], algorithm: leaky_bucket, limit: 5, window: 1s, queue: 3}
  - {name: needs, when: {strict: true}, key: [org], missing: reject, algorithm: sliding_log, limit: 1, window: 1s}
)";
const char* const kUser = R"({"attributes": {"user": "a"}})";
const char* const kQueued = R"({"attributes": {"queue": "q"}})";

class Http : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(server.stop(), 0) << server.process().errors(); }

  [[nodiscard]] bool queue_has_room_for(const std::string& turns) const {
    return eventually(
        [&] { return server.post("/v1/peek", kQueued).at("/limits/0/remaining") == turns; });
  }

  SluiceServer server{kHttpRules};
};

TEST_F(Http, AdmitsThenDeniesWithHeaders) {
  HttpClient client(server.port());
  HttpReply reply = client.post("/v1/acquire", kUser);
  EXPECT_EQ(
      reply.body,
      R"({"allowed":true,"reason":"ok","retry_after_ms":0,"wait_ms":0,"degraded":false,"limits":[)"
      R"({"name":"每分钟 \"x\"","allowed":true,"limit":2,"used":1,"remaining":1,)"
      R"("reset_after_ms":3600000},)"
      R"({"name":"trial","allowed":true,"limit":1,"used":1,"remaining":0,)"
      R"("reset_after_ms":3600000,"shadow":true}]})");
  const std::string name = R"("%E6%AF%8F%E5%88%86%E9%92%9F%20%22x%22")";
  EXPECT_EQ(reply.headers["ratelimit-policy"], name + ";q=2;w=3600");
  EXPECT_EQ(reply.headers["ratelimit"], name + ";r=1;t=3600");
  EXPECT_FALSE(reply.headers.contains("retry-after") ||
               reply.headers.contains("x-ratelimit-limit"));

  EXPECT_EQ(client.post("/v1/peek", kUser).at("/limits/0/remaining"), "1");
  EXPECT_EQ(client.post("/v1/acquire", kUser).status, 200);
  reply = client.post("/v1/acquire", kUser);
  EXPECT_EQ(reply.status, 429);
  EXPECT_EQ(reply.at("/reason"), "over_limit");
  EXPECT_EQ(std::stoi(reply.headers["retry-after"]),
            (std::stoi(reply.at("/retry_after_ms")) + 999) / 1000);
  EXPECT_EQ(client.post("/v1/reset", kUser).status, 200);
  EXPECT_EQ(client.post("/v1/acquire", kUser).status, 200);
}

TEST_F(Http, CostThatCanNeverPassHasNoRetryTime) {
  const HttpReply reply = server.post("/v1/acquire", R"({"attributes": {"user": 7}, "cost": 3.0})");
  EXPECT_EQ(reply.status, 429);
  EXPECT_EQ(reply.at("/reason"), "exceeds_capacity");
  EXPECT_EQ(reply.at("/retry_after_ms"), "null");
  EXPECT_FALSE(reply.headers.contains("retry-after"));
}

TEST_F(Http, MalformedRequestsNameTheField) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "body"},
      {"{", "body"},
      {"[]", "body"},
      {"{\"id\": \"\xFF\"}", "body"},
      {std::string(5000, '['), "body"},
      {R"({"cost": -1})", "cost"},
      {R"({"cost": "1"})", "cost"},
      {R"({"cost": {"tokens": 1.5}})", "cost.tokens"},
      {R"({"cost": {"tokens": 1000000000000001}})", "cost.tokens"},
      {R"({"cost": {"tokens": 1e999}})", "cost.tokens"},
      {R"({"atributes": {}})", "atributes"},
      {R"({"attributes": []})", "attributes"},
      {R"({"attributes": {"a\r\nb": {}}})", "attributes.a\r\nb"},
      {R"({"attributes": {"user": ")" + std::string(4097, 'x') + "\"}}", "attributes.user"},
      {R"({"attributes": {"strict": true}})", "attributes.org"},
      {R"({"id": 5})", "id"},
      {R"({"hold": "no"})", "hold"},
      {R"({"max_wait_ms": 3600001})", "max_wait_ms"}};
  HttpClient client(server.port());
  for (const auto& [body, field] : cases) {
    HttpReply reply = client.post("/v1/acquire", body);
    ASSERT_EQ(reply.status, 400) << body;
    EXPECT_EQ(reply.headers["content-type"], "application/problem+json");
    EXPECT_EQ(reply.at("/field"), field);
  }
  EXPECT_EQ(client.post("/v1/settle", "{}").at("/field"), "ticket");
  EXPECT_EQ(client.post("/v1/reset", R"({"rules": []})").at("/field"), "rules");
  EXPECT_EQ(client.get("/nowhere").status, 404);
  EXPECT_EQ(client.get("/v1/acquire").headers["allow"], "POST");
}

TEST_F(Http, OversizedAndBrokenMessagesAreRefusedAtOnce) {
  const std::string start = "POST /v1/acquire HTTP/1.1\r\nHost: localhost\r\n";
  const std::string chunked = start + "Transfer-Encoding: chunked\r\n";
  const std::vector<std::pair<std::string, int>> cases = {
      {start + "Content-Length: 65537\r\n\r\n", 413},
      {chunked + "\r\n10001\r\n", 413},
      {chunked + "\r\n1;" + std::string(50'000, 'x'), 431},
      {start + "X: " + std::string(42'000, 'x'), 431},
      {chunked + "Content-Length: 2\r\n\r\n{}", 400},
      {start + "Transfer-Encoding: gzip\r\n\r\n{}", 400},
      {"\x16\x03\x01 not HTTP\r\n\r\n", 400}};
  for (const auto& [bytes, status] : cases) {
    HttpClient client(server.port());
    client.send(bytes);
    EXPECT_EQ(client.receive().status, status) << bytes.substr(0, 120);
    EXPECT_EQ(client.receive().status, 0);
  }
}

TEST_F(Http, SpeaksPipelinedChunkedAndContinuedRequests) {
  HttpClient client(server.port());
  const std::string request = HttpClient::request("POST /v1/acquire", kUser);
  client.send(request + request + "\r\n" + request);
  for (const int status : {200, 200, 429}) EXPECT_EQ(client.receive().status, status);

  client.send(
      "POST /v1/peek HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n"
      "Expect: 100-continue\r\n\r\n");
  EXPECT_EQ(client.receive().status, 100);
  for (const char byte : std::string("1\r\n{\r\n1\r\n}\r\n0\r\n\r\n")) client.send({byte});
  EXPECT_EQ(client.receive().status, 200);

  client.send("GET /healthz HTTP/1.0\r\n\r\n");
  EXPECT_EQ(client.receive().headers["connection"], "close");
  EXPECT_EQ(client.receive().status, 0);
}

TEST_F(Http, TicketsAreRenewedAndSettledOnce) {
  const std::string call = R"({"attributes": {"model": "big"}, "cost": {"tokens": 60}, "id": "1"})";
  HttpReply first = server.post("/v1/acquire", call);
  EXPECT_EQ(first.headers["ratelimit-policy"],
            R"("budget";q=100;w=7200;sluice-unit="tokens", "slots";q=1;qu="concurrent-requests")");
  HttpReply again = server.post("/v1/acquire", call);
  EXPECT_EQ(again.body, first.body);
  EXPECT_EQ(again.headers["idempotent-replayed"], "true");
  EXPECT_EQ(server.post("/v1/acquire", R"({"attributes": {"model": "big"}, "id": "1"})").status,
            409);

  const std::string ticket = R"({"ticket": ")" + first.at("/ticket") + '"';
  EXPECT_EQ(server.post("/v1/renew", ticket + "}").status, 200);
  EXPECT_EQ(server.post("/v1/settle", ticket + R"(, "cost": {"tokens": 25}})").at("/status"), "ok");
  EXPECT_EQ(server.post("/v1/settle", ticket + "}").at("/status"), "already_settled");
  EXPECT_EQ(server.post("/v1/renew", ticket + "}").status, 410);
  EXPECT_EQ(server.post("/v1/settle", R"({"ticket": "made up"})").status, 404);
  const HttpReply left = server.post("/v1/peek", call);
  EXPECT_EQ(left.at("/limits/0/remaining"), "75");
  EXPECT_EQ(left.at("/limits/1/remaining"), "1");
}

TEST_F(Http, ReplyIsHeldUntilTheTurn) {
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(server.post("/v1/acquire", R"({"attributes": {"brisk": "b"}})").status, 200);
  EXPECT_EQ(server.post("/v1/acquire", R"({"attributes": {"brisk": "b"}})").status, 200);
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(199));

  EXPECT_EQ(server.post("/v1/acquire", kQueued).status, 200);
  const HttpReply unheld =
      server.post("/v1/acquire", R"({"attributes": {"queue": "q"}, "hold": false})");
  EXPECT_GT(std::stoi(unheld.at("/wait_ms")), 3'500'000);
}

TEST_F(Http, CallerThatHangsUpLosesItsTurn) {
  EXPECT_EQ(server.post("/v1/acquire", kQueued).status, 200);
  {
    const HttpClient leaving(server.port());
    leaving.send(HttpClient::request("POST /v1/acquire", kQueued));
    EXPECT_TRUE(queue_has_room_for("2"));
  }
  EXPECT_TRUE(queue_has_room_for("3"));
}

TEST_F(Http, WaitsForASlot) {
  const std::string call = R"({"attributes": {"model": "big"}, "max_wait_ms": 20000})";
  const std::string ticket = server.post("/v1/acquire", call).at("/ticket");
  HttpClient waiting(server.port());
  waiting.send(HttpClient::request("POST /v1/acquire", call));
  EXPECT_EQ(
      server.post("/v1/acquire", R"({"attributes": {"model": "big"}, "max_wait_ms": 50})").status,
      429);
  EXPECT_EQ(server.post("/v1/settle", R"({"ticket": ")" + ticket + "\"}").status, 200);
  EXPECT_EQ(waiting.receive().status, 200);
}

TEST_F(Http, DrainsOnSigterm) {
  EXPECT_EQ(server.post("/v1/acquire", kQueued).status, 200);
  HttpClient queued(server.port());
  HttpClient halfway(server.port());
  HttpClient idle(server.port());
  const std::string request = HttpClient::request("POST /v1/acquire", kUser);
  halfway.send(request.substr(0, 40));
  queued.send(HttpClient::request("POST /v1/acquire", kQueued));
  EXPECT_TRUE(queue_has_room_for("2"));

  server.process().signal(SIGTERM);
  const HttpReply answer = queued.receive();
  EXPECT_EQ(answer.status, 503);
  EXPECT_EQ(answer.at("/reason"), "shutting_down");
  EXPECT_EQ(idle.receive().status, 0);
  EXPECT_FALSE(Socket::connect(server.port()).is_open());
  halfway.send(request.substr(40));
  HttpReply last = halfway.receive();
  EXPECT_EQ(last.status, 200);
  EXPECT_EQ(last.headers["connection"], "close");
  EXPECT_EQ(server.process().wait(), 0);
}

TEST(HttpSettings, ReadinessFailsDuringTheDrainDelay) {
  SluiceServer server(kHttpRules, {"--drain-delay", "1h"});
  EXPECT_EQ(server.get("/readyz").status, 200);
  server.process().signal(SIGTERM);
  EXPECT_TRUE(eventually([&] { return server.get("/readyz").status == 503; }));
  EXPECT_EQ(server.post("/v1/acquire", kUser).status, 200);
  EXPECT_EQ(server.stop(), 0);
}

TEST(HttpSettings, SilentAndSlowConnectionsAreClosed) {
  const SluiceServer server(kHttpRules, {"--idle-timeout", "200ms"});
  HttpClient silent(server.port());
  HttpClient slow(server.port());
  slow.send("POST /v1/acq");
  EXPECT_EQ(slow.receive().status, 408);
  EXPECT_EQ(silent.receive().status, 0);
}

TEST(HttpSettings, ConnectionsAreCapped) {
  const SluiceServer server(kHttpRules, {"--max-connections", "1"});
  {
    HttpClient first(server.port());
    EXPECT_EQ(first.get("/healthz").status, 200);
    EXPECT_EQ(HttpClient(server.port()).receive().status, 503);
  }
  EXPECT_TRUE(eventually([&] { return server.get("/healthz").status == 200; }));
}

TEST(HttpOnRedis, TwoServersShareOneLimit) {
  const RedisServer redis;
  const std::string rules =
      "rules: [{name: site, algorithm: sliding_log, limit: 150, window: 1h},"
      " {name: user, key: user, algorithm: token_bucket, limit: 100, window: 366d, unit: tokens}]";
  const Arguments flags = {"--redis", redis.url(), "--redis-timeout", "10s"};
  std::array servers = {SluiceServer(rules, flags), SluiceServer(rules, flags)};
  const std::string body = R"({"attributes": {"user": "a"}, "cost": {"tokens": 1}})";
  const std::string ticket = servers[0].post("/v1/acquire", body).at("/ticket");
  EXPECT_EQ(servers[1]
                .post("/v1/settle", R"({"cost": {"tokens": 0}, "ticket": ")" + ticket + "\"}")
                .status,
            200);

  std::atomic<int> passed = 0;
  std::vector<std::jthread> clients(8);
  for (std::size_t i = 0; std::jthread & thread : clients) {
    thread = std::jthread([&, port = servers.at(i++ % 2).port()] {
      HttpClient client(port);
      for (int n = 0; n < 50; ++n) passed += client.post("/v1/acquire", body).status == 200 ? 1 : 0;
    });
  }
  clients.clear();
  EXPECT_EQ(passed, 100);
  EXPECT_EQ(servers[0].post("/v1/peek", "{}").at("/limits/0/remaining"), "49");
  for (SluiceServer& server : servers) EXPECT_EQ(server.stop(), 0) << server.process().errors();
}

TEST(HttpOnRedis, StartsWithoutRedisAndSaysWhenAnswersAreWeaker) {
  RedisServer redis;
  redis.kill();
  SluiceServer server(
      "rules: [{name: a, key: a, algorithm: sliding_log, limit: 3, window: 1m},"
      " {name: b, key: b, algorithm: sliding_log, limit: 3, window: 1m, on_failure: deny}]",
      {"--redis", redis.url(), "--redis-timeout", "5s"});
  EXPECT_EQ(server.get("/healthz").status, 200);
  EXPECT_EQ(server.get("/readyz").status, 503);
  EXPECT_EQ(server.get("/readyz?degraded=ok").status, 200);
  EXPECT_EQ(server.post("/v1/acquire", R"({"attributes": {"a": "1"}})").at("/degraded"), "true");
  HttpReply denied = server.post("/v1/acquire", R"({"attributes": {"b": "1"}})");
  EXPECT_EQ(denied.status, 503);
  EXPECT_EQ(denied.at("/reason"), "store_unavailable");
  EXPECT_EQ(denied.headers["retry-after"], "1");
  redis.start();
  EXPECT_TRUE(eventually([&] { return server.get("/readyz").status == 200; }));
  EXPECT_EQ(server.post("/v1/acquire", R"({"attributes": {"b": "1"}})").at("/degraded"), "false");
  EXPECT_THAT(server.process().errors(), HasSubstr("answering again"));
}

}  // namespace
}  // namespace sluice::test
