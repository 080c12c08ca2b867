#include <re2/re2.h>

#include "bench/measure.h"
#include "bench/section.h"
#include "tests/support/nginx.h"
#include "tests/support/sluice_server.h"

namespace sluice::bench {
namespace {

/// Requests per second under wrk. `script` is Lua that shapes the request.
std::function<Figures()> under_wrk(int port, const std::string& path, const std::string& script) {
  return [=] {
    const test::TempFolder folder;
    const std::string report =
        output_of({"wrk", "-t1", "-c64", "-d2s", "-s", folder.write("request.lua", script),
                   fmt::format("http://127.0.0.1:{}{}", port, path)});
    double rate = 0;
    require(RE2::PartialMatch(report, R"(Requests/sec:\s*([\d.]+))", &rate) &&
                !RE2::PartialMatch(report, "Non-2xx|Socket errors"),
            "every request succeeded: " + report);
    return Figures{rate};
  };
}

void beside_nginx() {
  const int port = test::free_port();
  const test::Nginx nginx(
      fmt::format("server {{ listen 127.0.0.1:{}; keepalive_requests 1000000000; return 204; }}",
                  port),
      port);
  const test::SluiceServer server(
      "rules: [{name: api, key: ip, algorithm: token_bucket, limit: 1e9, window: 1s}]",
      {"--threads", "1", "--trusted-proxy", "127.0.0.1"});
  const std::string acquire =
      R"(wrk.method = "POST" wrk.body = '{"attributes": {"ip": "192.0.2.1"}}')";
  const std::string hook = R"(wrk.headers["X-Forwarded-For"] = "192.0.2.1"
wrk.headers["X-Forwarded-Uri"] = "/items/1")";
  const std::vector<Figures> results = interleaved(
      {under_wrk(port, "/v1/acquire", acquire), under_wrk(server.port(), "/v1/acquire", acquire),
       under_wrk(port, "/v1/auth", hook), under_wrk(server.port(), "/v1/auth", hook)});
  table(
      {"One thread, 64 connections", "nginx `return 204`, /s", "Sluice from memory, /s", "ratio"});
  for (std::size_t i = 0; i < results.size(); i += 2) {
    row({i == 0 ? "/v1/acquire" : "/v1/auth", figure(results[i][0], 0),
         figure(results[i + 1][0], 0), figure(results[i + 1][0] / results[i][0])});
  }
}

const Section kHttp("http", "HTTP", beside_nginx);

}  // namespace
}  // namespace sluice::bench
