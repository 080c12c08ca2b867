#include "bench/contenders.h"
#include "bench/section.h"

namespace sluice::bench {
namespace {

void against_last_release() {
  const auto redis = start_redis();
  const auto compare = [&](const std::string& name, const std::string& store, int callers,
                           int count, bool of_redis = false) {
    const auto cost_in = [&](const char* program) {
      const double before = cpu_seconds(*redis);
      const double own =
          std::stod(output_of({program, store, fmt::to_string(callers), fmt::to_string(count)}));
      return of_redis ? (cpu_seconds(*redis) - before) * 1e6 / count : own;
    };
    // Many short pairs, because the machine's speed drifts by more than the builds differ.
    const auto one_pair = [&] {
      const double before = cost_in(SLUICE_TOOLS "/last-release/sluice_caller");
      const double after = cost_in(SLUICE_CALLER);
      return Figures{before, after, after / before};
    };
    const Figures medians = interleaved({one_pair}, 61).front();
    row({name, figure(medians[0]), figure(medians[1]), figure(medians[2])});
  };
  table({"CPU for a plain decision, µs", "last release", "this build", "ratio"});
  compare("the caller: memory, blocking", "memory", 1, 200'000);
  compare("Redis, blocking", redis->url(), 1, 2000);
  compare("Redis, 256 callers", redis->url(), 256, 80'000);
  compare("Redis itself: 256 callers", redis->url(), 256, 80'000, true);
  compare("Redis itself: one blocking caller", redis->url(), 1, 2000, true);
}

const Section kRelease("release", "Against the last release", against_last_release);

}  // namespace
}  // namespace sluice::bench
