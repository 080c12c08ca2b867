#include <fstream>

#include "bench/contenders.h"
#include "bench/measure.h"
#include "bench/section.h"
#include "tests/support/nginx.h"
#include "tests/support/sluice_server.h"

namespace sluice::bench {
namespace {

constexpr const char* kChatPath = "/v1/chat/completions";

std::unique_ptr<test::SluiceServer> start_proxy(int port, int upstream,
                                                test::Arguments flags = {}) {
  flags.insert(flags.end(), {"--proxy-listen", fmt::format("127.0.0.1:{}", port), "--upstream",
                             fmt::format("http://127.0.0.1:{}", upstream)});
  return std::make_unique<test::SluiceServer>(R"(rules:
    - {name: requests, key: model, algorithm: token_bucket, limit: 1e9, window: 1s}
    - {name: calls, key: model, algorithm: concurrency, limit: 100}
    - {name: tokens, key: model, algorithm: token_bucket, limit: 1e9, window: 1s, unit: tokens})",
                                              flags);
}

/// With prices, a budget in money, the usage log, and a second upstream to fall back on.
std::unique_ptr<test::SluiceServer> start_full_proxy(int port, int upstream, const std::string& log,
                                                     test::Arguments flags = {}) {
  flags.insert(flags.end(),
               {"--proxy-listen", fmt::format("127.0.0.1:{}", port), "--usage-log", log});
  return std::make_unique<test::SluiceServer>(fmt::format(R"(
    prices: [{{when: {{model: m}}, input: 2.5, output: 10}}]
    upstreams: [{{name: a, url: 'http://127.0.0.1:{0}'}}, {{name: b, url: 'http://127.0.0.1:{0}'}}]
    rules:
    - {{name: requests, key: model, algorithm: token_bucket, limit: 1e9, window: 1s}}
    - {{name: calls, key: model, algorithm: concurrency, limit: 100}}
    - {{name: tokens, key: upstream, algorithm: token_bucket, limit: 1e9, window: 1s, unit: tokens}}
    - {{name: budget, key: model, algorithm: fixed_window, limit: $1e6, window: 1mo, unit: money}})",
                                                          upstream),
                                              flags);
}

std::function<Figures()> first_byte(int port) {
  return [port] {
    const std::string request = test::HttpClient::request(
        std::string("POST ") + kChatPath,
        fmt::format(R"({{"model":"m","messages":[{{"content":"{:x<2000}"}}]}})", ""));
    const test::Socket socket = test::Socket::connect(port);
    std::vector<double> times;
    for (int i = 0; i < 900; ++i) {
      const Clock::time_point start = Clock::now();
      socket.send(request);
      const std::string reply = socket.receive();
      times.push_back(seconds(Clock::now() - start) * 1e6);
      require(reply.starts_with("HTTP/1.1 200") && reply.ends_with("}}"),
              "the reply came whole: " + reply);
    }
    return Figures{median(times)};
  };
}

void time_to_first_byte() {
  const std::array ports = {test::free_port(), test::free_port(), test::free_port(),
                            test::free_port(), test::free_port()};
  const test::Nginx upstream(
      fmt::format(
          R"(server {{ listen 127.0.0.1:{}; return 200 '{{"usage":{{"total_tokens":9}}}}'; }})",
          ports[0]),
      ports[0]);
  const test::Nginx plain(fmt::format(R"(upstream model {{ server 127.0.0.1:{}; keepalive 8; }}
    server {{ listen 127.0.0.1:{}; location / {{
      proxy_pass http://model; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off; }} }})",
                                      ports[0], ports[1]),
                          ports[1]);
  const auto redis = start_redis();
  const auto in_memory = start_proxy(ports[2], ports[0]);
  const auto in_redis = start_proxy(ports[3], ports[0], {"--redis", redis->url()});
  const test::TempFolder folder;
  const auto full =
      start_full_proxy(ports[4], ports[0], folder.path("usage"), {"--redis", redis->url()});
  const std::vector<Figures> results =
      interleaved({first_byte(ports[0]), first_byte(ports[1]), first_byte(ports[2]),
                   first_byte(ports[3]), first_byte(ports[4])});
  const std::array names = {"no proxy", "nginx as a plain proxy", "Sluice, memory",
                            "Sluice, Redis with Lua",
                            "the same with a money rule, two upstreams and the usage log"};
  table({"A 2 kB call under three rules", "median to first byte, µs", "added, µs"});
  for (std::size_t i = 0; i < names.size(); ++i)
    row({names.at(i), figure(results[i][0], 0), figure(results[i][0] - results[0][0], 0)});
}

void memory_by_length() {
  const test::TempFolder folder;
  const int upstream_port = test::free_port();
  const test::Nginx upstream(
      fmt::format("server {{ listen 127.0.0.1:{}; root {}; default_type text/event-stream; "
                  "error_page 405 =200 /events; location = {} {{ return 405; }} }}",
                  upstream_port, folder.path(), kChatPath),
      upstream_port);
  table({"One stream, MB", "the proxy's peak memory, MB"});
  for (const int megabytes : {3, 30, 300}) {
    const std::string event =
        fmt::format("data: {{\"choices\":[{{\"delta\":{{\"content\":\"{:x<54}\"}}}}]}}\n\n", "");
    std::ofstream events(folder.path("events"));
    while (events.tellp() < std::streamoff{megabytes} * 1'000'000) events << event;
    const auto size = static_cast<std::int64_t>(events.flush().tellp());
    const int port = test::free_port();
    const auto proxy = start_full_proxy(port, upstream_port, folder.path("usage"));
    const std::string received = output_of(
        {"curl", "-sf", "-o", "/dev/null", "-w", "%{size_download}", "-d",
         R"({"model":"m","stream":true})", fmt::format("http://127.0.0.1:{}{}", port, kChatPath)});
    require(received == fmt::to_string(size), "the whole stream arrived");
    row({fmt::to_string(megabytes),
         figure(resident_megabytes(proxy->process().id(), "VmHWM:"), 1)});
  }
}

void proxy_costs() {
  time_to_first_byte();
  memory_by_length();
}

const Section kProxy("proxy", "The proxy", proxy_costs);

}  // namespace

}  // namespace sluice::bench
