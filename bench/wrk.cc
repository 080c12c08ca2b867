#include "bench/wrk.h"

#include <re2/re2.h>

#include <ctime>

namespace sluice::bench {
namespace {

double cpu_micros_of(pid_t process) {
  clockid_t clock = 0;
  timespec used{};
  require(clock_getcpuclockid(process, &clock) == 0 && clock_gettime(clock, &used) == 0,
          "the server's CPU time can be read");
  return (static_cast<double>(used.tv_sec) * 1e6) + (static_cast<double>(used.tv_nsec) / 1e3);
}

std::string report_of_wrk(int port, const std::string& path, const std::string& script,
                          int connections, std::chrono::seconds span) {
  const test::TempFolder folder;
  std::string report = output_of(
      {"wrk", "-t1", fmt::format("-c{}", connections), fmt::format("-d{}s", span.count()), "-s",
       folder.write("request.lua", script), fmt::format("http://127.0.0.1:{}{}", port, path)});
  require(!RE2::PartialMatch(report, "Non-2xx|Socket errors"),
          "every request succeeded: " + report);
  return report;
}

}  // namespace

std::function<Figures()> under_wrk(const test::Process& server, int port, const std::string& path,
                                   const std::string& script, std::chrono::seconds span) {
  return [=, process = server.id()] {
    const double cpu_before = cpu_micros_of(process);
    const std::string report = report_of_wrk(port, path, script, 64, span);
    double requests = 0;
    double rate = 0;
    require(RE2::PartialMatch(report, R"((?s)(\d+) requests in.*Requests/sec:\s*([\d.]+))",
                              &requests, &rate),
            "wrk reports a rate: " + report);
    return Figures{rate, (cpu_micros_of(process) - cpu_before) / requests};
  };
}

std::function<Figures()> latency_under_wrk(int port, const std::string& path, int connections) {
  return [=] {
    const std::string report = report_of_wrk(
        port, path, "function done(_, latency) print('median', latency:percentile(50)) end",
        connections, 2s);
    double micros = 0;
    require(RE2::PartialMatch(report, R"(median\s+(\d+))", &micros), "wrk reports a median");
    return Figures{micros};
  };
}

}  // namespace sluice::bench
