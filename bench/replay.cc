#include <absl/time/time.h>

#include <fstream>
#include <random>
#include <sstream>

#include "bench/measure.h"
#include "bench/section.h"
#include "tests/support/sluice_server.h"

namespace sluice::bench {
namespace {

/// 200 requests a second from 10,000 addresses at a time, which slowly change. Ten are busy.
void write_log(const std::string& file, int lines) {
  std::mt19937 random(1);
  std::ofstream out(file);
  std::string stamp;
  for (int i = 0; i < lines; ++i) {
    if (i % 200 == 0)
      stamp =
          absl::FormatTime("%d/%b/%Y:%H:%M:%S %z", absl::FromUnixSeconds(1'767'258'000 + (i / 200)),
                           absl::UTCTimeZone());
    const auto client =
        random() % 10 == 0 ? random() % 10 : (random() % 10'000) + static_cast<unsigned>(i / 100);
    out << fmt::format(
               R"(10.{}.{}.{} - - [{}] "GET /api/items/{} HTTP/1.1" 200 512 "-" "Mozilla/5.0 Firefox/128.0")",
               client >> 16, (client >> 8) % 256, client % 256, stamp, i % 977)
        << '\n';
  }
}

/// Seconds, and peak megabytes.
std::function<Figures()> under_time(test::Arguments line, const std::string& expected) {
  line.insert(line.begin(), {"/usr/bin/time", "-f", "%e %M"});
  return [=] {
    test::Process process(line);
    require(process.wait() == 0 && process.out().find(expected) != std::string::npos,
            "every line was counted");
    Figures figures(2);
    std::istringstream(process.errors()) >> figures[0] >> figures[1];
    return Figures{figures[0], figures[1] * 1024 / 1e6};
  };
}

void beside_awk() {
  const test::TempFolder folder;
  const std::string log = folder.path("access.log");
  const std::string rules = SLUICE_SOURCE "/examples/replay/rules.yaml";
  table({"Lines of an access log", "awk counting by address, s", "replay, s", "ratio",
         "replay's peak, MB"});
  for (const int lines : {1'000'000, 10'000'000}) {
    write_log(log, lines);
    const std::vector<Figures> results = interleaved(
        {under_time({"awk", "{ count[$1]++ } END { print NR }", log}, fmt::to_string(lines)),
         under_time({SLUICE_PROGRAM, "replay", "--rules", rules, log}, fmt::to_string(lines))},
        3);
    row({fmt::to_string(lines), figure(results[0][0]), figure(results[1][0]),
         figure(results[1][0] / results[0][0]), figure(results[1][1], 1)});
  }
}

const Section kReplay("replay", "Replay", beside_awk);

}  // namespace

}  // namespace sluice::bench
