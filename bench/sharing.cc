// Fair shares and limits that adapt: how well they do on a real Redis, and what they cost it.

#include <deque>
#include <thread>

#include "bench/chart.h"
#include "bench/contenders.h"
#include "bench/section.h"
#include "tests/support/sharing_targets.h"
#include "tests/support/timed_store.h"

namespace sluice::bench {
namespace {

using test::kMillisecond;
using test::kSecond;
using test::Micros;

/// Two instances on one Redis, on which any number of trials run side by side in real time.
class TrialGround {
 public:
  const test::TeamsAtWork& start(const test::Trial& trial) {
    end_ = std::max(end_, now() + trial.length);
    return runs_.emplace_back(trial, stores_, agenda_, now, 1);
  }

  void finish() {
    while (now() < end_ + (5 * kSecond)) {
      agenda_.move_to(now());
      std::this_thread::sleep_for(200us);
    }
  }

 private:
  static Micros now() { return Clock::now().time_since_epoch() / 1us; }

  test::RedisServer redis_;
  detail::ManualScheduler agenda_;
  std::vector<Store> stores_ = {Store::redis(redis_.url(), test::patient()),
                                Store::redis(redis_.url(), test::patient())};
  std::deque<test::TeamsAtWork> runs_;
  Micros end_ = 0;
};

/// A batch job and a search service flood a bucket, and a chat service asks for a tenth of it.
test::Trial three_teams(const std::string& options) {
  return {
      .rule = "{algorithm: token_bucket, unit: tokens, limit: 1000, window: 1s, " + options + "}",
      .teams =
          {{.name = "batch", .instance = 0, .cost = 5, .callers = 40, .max_wait = 30 * kSecond},
           {.name = "search", .instance = 1, .cost = 200, .callers = 4, .max_wait = 30 * kSecond},
           {.name = "chat", .cost = 10, .every = 100 * kMillisecond}},
      .length = 65 * kSecond};
}

void chart_three_teams(const test::TeamsAtWork& plain, const test::TeamsAtWork& fair) {
  std::vector<std::pair<std::string, double>> bars;
  table({"Tokens per second", "without `fair`", "with it"});
  for (const test::Team& team : fair.trial().teams) {
    const auto rate = [&](const test::TeamsAtWork& run) {
      return run.figures(team.name, 5 * kSecond, 65 * kSecond).cost / 60;
    };
    row({team.name, figure(rate(plain), 0), figure(rate(fair), 0)});
    bars.emplace_back(team.name + ", without fair", rate(plain));
    bars.emplace_back(team.name + ", with fair", rate(fair));
  }
  write_chart(SLUICE_SOURCE "/build/sharing.svg",
              "Tokens per second out of 1,000: batch and search flood, chat asks for 100", bars,
              ", with fair");
}

void shares_and_limits() {
  TrialGround ground;
  const std::vector<test::SharingTarget> targets = test::sharing_targets();
  std::vector<const test::TeamsAtWork*> runs;
  runs.reserve(targets.size());
  for (const test::SharingTarget& target : targets) runs.push_back(&ground.start(target.trial));
  const test::TeamsAtWork& plain = ground.start(three_teams("name: plain"));
  const test::TeamsAtWork& fair = ground.start(three_teams("name: fair, fair: team"));
  ground.finish();

  table({"Trial", "figure", "value", "target"});
  for (std::size_t i = 0; i < targets.size(); ++i) {
    for (const test::Measured& one : targets[i].measure(*runs[i])) {
      row({targets[i].name, one.what, figure(one.value),
           std::isfinite(one.least) ? "at least " + figure(one.least, 0)
                                    : "at most " + figure(one.most, 0)});
    }
  }
  chart_three_teams(plain, fair);
}

/// With a limit of 100 per second, nearly every request to a shared counter is denied.
void cost_on(Engine engine, std::size_t callers_at_once, std::int64_t limit) {
  constexpr std::size_t kMembers = 1000;
  const auto bucket = [&](const char* name) { return Rule::token_bucket(name, limit, 1s); };
  const std::vector<Rule> rules = {bucket("plain").key({"user"}), bucket("hot"),
                                   bucket("fair").fair("user"),
                                   bucket("both").fair("user").adapt()};
  const auto redis = start_redis(engine);
  const Store store = Store::redis(redis->url(), test::patient());
  std::vector<std::function<Figures()>> runs;
  runs.reserve(rules.size());
  for (const Rule& rule : rules) {
    runs.emplace_back([&, limiter = Limiter(store, {rule})] {
      const double before = cpu_seconds(*redis);
      const Work work = callers(limiter, kMembers, callers_at_once, {.decisions = kMembers});
      return Figures{(cpu_seconds(*redis) - before) * 1e6 / work.decisions};
    });
  }
  const std::vector<Figures> cpu = interleaved(runs);
  row({fmt::format("{}, {} at once, {}", engine == Engine::lua ? "Lua" : "module", callers_at_once,
                   limit > 100 ? "admitted" : "denied"),
       figure(cpu[0][0]), figure(cpu[1][0]), figure(cpu[2][0]), figure(cpu[2][0] / cpu[0][0], 1),
       figure(cpu[3][0])});
}

void cost_of_sharing() {
  table({"Redis CPU, µs", "plain, 1,000 keys", "plain, one key", "fair, 1,000 members",
         "over the first", "fair and adapt"});
  for (const Engine engine : {Engine::lua, Engine::module}) {
    for (const std::size_t at_once : {1U, 256U}) {
      for (const std::int64_t limit : {1'000'000'000, 100}) cost_on(engine, at_once, limit);
    }
  }
}

const Section kShares("sharing", "Fair shares and limits that adapt", shares_and_limits);
const Section kShareCost("fair", "What a fair decision costs Redis", cost_of_sharing);

}  // namespace
}  // namespace sluice::bench
