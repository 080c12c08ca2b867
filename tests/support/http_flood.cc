#include "tests/support/http_flood.h"

#include <fmt/format.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include <array>
#include <vector>

#include "tests/support/sluice_server.h"

namespace sluice::test {

void allow_many_connections() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

std::string agent_call(const std::string& tenant, std::int64_t tokens, const std::string& more) {
  return fmt::format(R"({{"attributes":{{"tenant":"{}"}},"cost":{{"tokens":{}}}{}}})", tenant,
                     tokens, more);
}

HttpFlood::HttpFlood(int port, int connections, std::function<std::string(std::int64_t)> body) {
  allow_many_connections();
  std::vector<Socket> opened;
  for (int i = 0; i < connections; ++i) {
    if (!opened.emplace_back(Socket::connect(port)).is_open())
      throw std::runtime_error("the flood cannot open its connections");
  }
  thread_ = std::jthread(
      [this, sockets = std::move(opened), body = std::move(body)](const std::stop_token& stop) {
        const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(1);
        const Socket poller(epoll_create1(EPOLL_CLOEXEC));
        std::vector<std::string> inputs(sockets.size());
        std::int64_t sent = 0;
        const auto ask = [&](const Socket& socket) {
          socket.send(HttpClient::request("POST /v1/acquire", body(sent++)));
        };
        for (std::size_t i = 0; i < sockets.size(); ++i) {
          epoll_event wanted{.events = EPOLLIN, .data = {.u64 = i}};
          epoll_ctl(poller.descriptor(), EPOLL_CTL_ADD, sockets[i].descriptor(), &wanted);
          ask(sockets[i]);
        }
        std::array<epoll_event, 256> events{};
        while (!stop.stop_requested() && std::chrono::steady_clock::now() < end) {
          const int ready = epoll_wait(poller.descriptor(), events.data(), events.size(), 10);
          for (int event = 0; event < ready; ++event) {
            const std::size_t i = events.at(static_cast<std::size_t>(event)).data.u64;
            inputs[i] += sockets[i].receive();
            // A decision ends with its list of limits.
            if (!inputs[i].ends_with("]}")) continue;
            count(std::exchange(inputs[i], {}));
            ask(sockets[i]);
          }
        }
      });
}

void HttpFlood::count(std::string_view reply) {
  const auto has = [&](std::string_view text) {
    return reply.find(text) != std::string::npos ? 1 : 0;
  };
  admitted += has(R"("reason":"ok")");
  denied += has(R"("reason":"over_limit")");
  shed += has(R"("reason":"overloaded")");
  degraded += has(R"("degraded":true)");
  ++answers;
}

}  // namespace sluice::test
