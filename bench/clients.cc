// The Python and Node clients.
#include <csignal>
#include <sstream>

#include "bench/section.h"
#include "bench/wrk.h"
#include "tests/support/fault_proxy.h"
#include "tests/support/sluice_server.h"

namespace sluice::bench {
namespace {

constexpr const char* kClientRules =
    "rules: [{name: api, key: user, algorithm: token_bucket, limit: 1e9, window: 1m}]";

std::string peer_file(const std::string& name) { return SLUICE_SOURCE "/bench/peers/" + name; }

std::string url_of(const test::SluiceServer& server) {
  return fmt::format("http://127.0.0.1:{}", server.port());
}

test::SluiceServer server_on(int redis_port) {
  return test::SluiceServer(
      kClientRules,
      {"--redis", fmt::format("redis://127.0.0.1:{}", redis_port), "--redis-timeout", "5s"});
}

void express_beside_flexible(const std::string& title, int redis_port, int connections) {
  const test::SluiceServer server = server_on(redis_port);
  const int port = test::free_port();
  const test::Process app({"node", peer_file("express_app.js"), std::to_string(port),
                           std::to_string(redis_port), url_of(server)});
  require(test::eventually([&] { return !app.out().empty(); }), "Express has started");
  const std::vector<std::pair<std::string, std::string>> limiters = {
      {"/none", "none"},
      {"/flexible", "rate-limiter-flexible"},
      {"/sluice", "Sluice's middleware"},
      {"/plain", "the same without ids"},
      {"/fetch", "fetch, written by hand"}};
  std::vector<std::function<Figures()>> contenders;
  contenders.reserve(limiters.size());
  for (const auto& [path, name] : limiters) {
    contenders.push_back(latency_under_wrk(port, path, connections));
    contenders.back()();  // Lets Node compile the route.
  }
  const std::vector<Figures> results = interleaved(contenders);
  table({"Express, " + title, "median, µs", "added", "over what rate-limiter-flexible adds",
         "the whole over its whole"});
  const auto added = [&](std::size_t i) { return results[i][0] - results[0][0]; };
  for (std::size_t i = 0; i < limiters.size(); ++i) {
    row({limiters[i].second, figure(results[i][0], 0), figure(added(i), 0),
         figure(added(i) / added(1)), figure(results[i][0] / results[1][0])});
  }
}

void bytes_for_each_id(test::RedisServer& redis, const test::SluiceServer& server) {
  constexpr int kIds = 20'000;
  const auto used_bytes = [&] { return std::stod(redis.info("used_memory")); };
  const double before = used_bytes();
  test::HttpClient client(server.port());
  for (int id = 0; id < kIds; ++id) {
    const std::string body = fmt::format(R"({{"attributes": {{"user": "a"}}, "id": "{:36}"}})", id);
    require(client.post("/v1/acquire", body).status == 200, "the request is admitted");
  }
  table({"Redis's memory", "bytes"});
  row({"for each id", figure((used_bytes() - before) / kIds, 0)});
}

void with_a_frozen_server(test::SluiceServer& server) {
  const auto python = [&](const std::string& kind) -> test::Arguments {
    return {"env",
            std::string("PYTHONPATH=") + SLUICE_SOURCE "/clients/python",
            "/usr/bin/python3",
            peer_file("client_calls.py"),
            kind,
            url_of(server)};
  };
  const std::vector<std::pair<std::string, test::Arguments>> clients = {
      {"Python, blocking", python("blocking")},
      {"Python, asyncio", python("asyncio")},
      {"Node", {"node", peer_file("client_calls.js"), url_of(server)}}};
  const auto mean_micros = [&](const test::Arguments& line, bool frozen) {
    server.process().signal(frozen ? SIGSTOP : SIGCONT);
    double micros = 0;
    double degraded = 0;
    std::istringstream(output_of(line)) >> micros >> degraded;
    require(degraded == (frozen ? 1 : 0), "only the calls to a frozen server are degraded");
    return figure(micros, 0);
  };
  table({"Mean µs of `acquire`", "the server answers", "it is frozen, and the breaker open"});
  for (const auto& [name, line] : clients)
    row({name, mean_micros(line, false), mean_micros(line, true)});
}

void measure_clients() {
  test::RedisServer redis;
  test::SluiceServer server = server_on(redis.port());
  bytes_for_each_id(redis, server);
  express_beside_flexible("one request at a time", redis.port(), 1);
  express_beside_flexible("32 at a time", redis.port(), 32);
  test::FaultProxy link(redis.port());
  link.reply_delay = 1ms;
  express_beside_flexible("one at a time, with Redis 1 ms away", link.port(), 1);
  with_a_frozen_server(server);
}

const Section kClientPackages("clients", "The clients", measure_clients);

}  // namespace
}  // namespace sluice::bench
