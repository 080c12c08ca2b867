#include <re2/re2.h>

#include "bench/measure.h"
#include "bench/section.h"
#include "tests/support/nginx.h"
#include "tests/support/sluice_server.h"

namespace sluice::bench {
namespace {

constexpr int kGrpcCalls = 60'000;

std::function<Figures()> under_h2load(int port, const std::string& message_file) {
  return [=] {
    const std::string report = output_of(
        {"h2load", "-n", fmt::to_string(kGrpcCalls), "-c4", "-m16", "-d", message_file, "-H",
         "content-type: application/grpc", "-H", "te: trailers",
         fmt::format(
             "http://127.0.0.1:{}/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit",
             port)});
    double rate = 0;
    require(RE2::PartialMatch(report, R"(([\d.]+) req/s)", &rate) &&
                RE2::PartialMatch(report, " 0 failed"),
            "every call succeeded: " + report);
    return Figures{rate};
  };
}

void beside_an_empty_service() {
  using namespace std::string_literals;
  const test::TempFolder folder;
  // Domain "d", and one descriptor with u = a.
  const std::string message =
      folder.write("message", "\0\0\0\0\x0d\x0a\x01\x64\x12\x08\x0a\x06\x0a\x01\x75\x12\x01\x61"s);
  const int empty_port = test::free_port();
  test::Process empty(
      {SLUICE_SOURCE "/build/bench/sluice_empty_grpc", fmt::format("127.0.0.1:{}", empty_port)});
  test::await_port(empty, empty_port);
  const int port = test::free_port();
  const test::SluiceServer server(
      "rules: [{name: api, key: u, algorithm: token_bucket, limit: 1e9, window: 1s}]",
      {"--grpc-listen", fmt::format("127.0.0.1:{}", port)});
  const std::vector<Figures> results =
      interleaved({under_h2load(empty_port, message), under_h2load(port, message)});
  require(server.get("/v1/stats").at("/rules/0/admitted") == fmt::to_string(5 * kGrpcCalls),
          "every call was decided");
  table({"64 calls at a time", "an empty service, /s", "Sluice from memory, /s", "ratio"});
  row({"ShouldRateLimit", figure(results[0][0], 0), figure(results[1][0], 0),
       figure(results[1][0] / results[0][0])});
}

const Section kGrpc("grpc", "gRPC", beside_an_empty_service);

}  // namespace

}  // namespace sluice::bench
