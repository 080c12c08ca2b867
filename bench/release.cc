#include "bench/contenders.h"
#include "bench/section.h"

namespace sluice::bench {
namespace {

void against_last_release() {
  const auto redis = start_redis();
  const auto compare = [](const std::string& name, const std::string& store, int callers,
                          int count) {
    const auto run = [&](const char* program) {
      return [&, program] {
        return Figures{
            std::stod(output_of({program, store, fmt::to_string(callers), fmt::to_string(count)}))};
      };
    };
    const std::vector<Figures> costs =
        interleaved({run(SLUICE_TOOLS "/last-release/sluice_caller"), run(SLUICE_CALLER)}, 15);
    row({name, figure(costs[0][0], 3), figure(costs[1][0], 3), figure(costs[1][0] / costs[0][0])});
  };
  table({"Caller's CPU for a plain decision, µs", "last release", "this build", "ratio"});
  compare("memory, blocking", "memory", 1, 1'000'000);
  compare("Redis, blocking", redis->url(), 1, 5000);
  compare("Redis, 256 callers", redis->url(), 256, 150'000);
}

const Section kRelease("release", "Against the last release", against_last_release);

}  // namespace
}  // namespace sluice::bench
