#include "tests/support/sharing_targets.h"

#include <fmt/format.h>

namespace sluice::test {
namespace {

/// Fair trials are measured after the first burst has been spent.
constexpr Micros kWarmUp = 5 * kSecond;
constexpr Micros kFairLength = 65 * kSecond;
constexpr double kMeasuredSeconds = 60;
constexpr Micros kPatient = 30 * kSecond;
constexpr Micros kHasty = 10 * kMillisecond;

constexpr double kTokensPerSecond = 1000;
constexpr double kSlotCount = 20;
constexpr std::string_view kBucket =
    "algorithm: token_bucket, unit: tokens, limit: 1000, window: 1s";
constexpr std::string_view kSlotRule = "algorithm: concurrency, limit: 20";

TeamFigures after_warm_up(const TeamsAtWork& run, const std::string& team) {
  return run.figures(team, kWarmUp, kFairLength);
}

Measured bucket_used(const TeamsAtWork& run) {
  return {.what = "used, %",
          .value = 100 * after_warm_up(run, "").cost / kTokensPerSecond / kMeasuredSeconds,
          .least = 95,
          .most = 102};
}

/// The larger of the two teams' errors, relative to their shares.
Measured share_error(const TeamsAtWork& run, double TeamFigures::* service, double weight_of_a) {
  const double a = after_warm_up(run, "a").*service;
  const double b = after_warm_up(run, "b").*service;
  const double share = weight_of_a / (weight_of_a + 1);
  return {.what = "off its share, %",
          .value = 100 * std::abs((a / (a + b)) - share) / std::min(share, 1 - share),
          .most = 5};
}

std::vector<Measured> light_team(const TeamsAtWork& run) {
  const TeamFigures light = after_warm_up(run, "light");
  return {{.what = "admitted, %", .value = 100 * light.admitted / light.asked, .least = 99},
          {.what = "p95 wait, ms", .value = light.p95_wait_ms, .most = 50}};
}

class Targets {
 public:
  void add_floods(const std::string& name, double weight, Team a, Team b) {
    a.name = "a";
    b.name = "b";
    const bool is_slots = a.work > 100 * kMillisecond;
    add_fair(name, is_slots, fmt::format("{{by: team, weights: {{a: {}}}}}", weight), {a, b},
             [=](const TeamsAtWork& run) -> std::vector<Measured> {
               if (is_slots) return {share_error(run, &TeamFigures::slot_seconds, weight)};
               return {share_error(run, &TeamFigures::cost, weight), bucket_used(run)};
             });
  }

  void add_fair(const std::string& name, bool is_slots, const std::string& fair,
                std::vector<Team> teams, decltype(SharingTarget::measure) measure) {
    all.push_back({name,
                   {.rule = fmt::format("{{name: t{}, {}, fair: {}}}", all.size(),
                                        is_slots ? kSlotRule : kBucket, fair),
                    .teams = std::move(teams),
                    .length = kFairLength},
                   std::move(measure)});
  }

  /// The provider's limit is a fifth of the rule's, then half of that, and then a fifth again.
  /// Each stage is measured from its 60th second on.
  void add_provider(const std::string& name, Micros depth, bool gives_retry_time,
                    const std::string& options) {
    static constexpr Micros kToFollow = 60 * kSecond;
    static constexpr Micros kStage = 120 * kSecond;
    const MockProvider provider({{0, 200}, {kStage, 100}, {2 * kStage, 200}}, depth,
                                gives_retry_time);
    const auto measure = [provider](const TeamsAtWork& run) {
      std::vector<Measured> found;
      for (Micros start = 0; const std::string stage : {"at first", "halved", "doubled"}) {
        const TeamFigures calls = run.figures("", start + kToFollow, start + kStage);
        const double offered = provider.available(start) * (kStage - kToFollow) / kSecond;
        found.push_back({.what = stage + ": throttled, %",
                         .value = 100 * calls.throttled / calls.admitted,
                         .most = 2});
        found.push_back(
            {.what = stage + ": used, %", .value = 100 * calls.cost / offered, .least = 85});
        start += kStage;
      }
      return found;
    };
    Team team{
        .name = "a", .cost = 2, .callers = 20, .max_wait = kPatient, .work = 100 * kMillisecond};
    std::vector teams = {team};
    team.name = "b";
    teams.push_back(team);
    all.push_back({name,
                   {.rule = fmt::format("{{name: t{}, {}, {}}}", all.size(), kBucket, options),
                    .teams = teams,
                    .length = 3 * kStage,
                    .provider = provider},
                   measure});
  }

  std::vector<SharingTarget> all;
};

void add_two_floods(Targets& targets) {
  const auto waiting = [](std::size_t instance, std::int64_t cost, int callers) {
    return Team{.instance = instance, .cost = cost, .callers = callers, .max_wait = kPatient};
  };
  const auto refused = [](std::size_t instance, std::int64_t cost, std::optional<Micros> pause) {
    return Team{.instance = instance, .cost = cost, .callers = 4, .pause = pause};
  };
  targets.add_floods("bucket, weights 3:1, 4 and 40 callers that wait", 3, waiting(0, 5, 4),
                     waiting(1, 5, 40));
  targets.add_floods("bucket, costs 200 and 5, callers that wait", 1, waiting(0, 200, 4),
                     waiting(1, 5, 40));
  targets.add_floods("bucket, costs 200 and 5, callers that take a 429", 1,
                     refused(0, 200, std::nullopt), refused(1, 5, kHasty));
  targets.add_floods("bucket, weights 3:1, retries after 500 and 10 ms", 3,
                     refused(0, 5, kSecond / 2), refused(1, 5, kHasty));
  Team modest = waiting(0, 50, 4);
  modest.actual = 5;
  modest.work = 20 * kMillisecond;
  targets.add_floods("bucket, one team's estimates 10 times too high", 1, modest, waiting(1, 5, 8));

  Team slow = waiting(0, 1, 30);
  Team quick = waiting(1, 1, 60);
  slow.work = 400 * kMillisecond;
  quick.work = 400 * kMillisecond;
  targets.add_floods("slots, weights 3:1", 3, slow, quick);
  slow.work = 2000 * kMillisecond;
  quick.work = 50 * kMillisecond;
  targets.add_floods("slots, calls of 2 s and 50 ms", 1, slow, quick);
}

void add_light_teams(Targets& targets) {
  const Team batch{.name = "batch", .cost = 20, .callers = 50, .max_wait = kPatient};
  const Team light{.name = "light", .cost = 10, .every = 100 * kMillisecond};
  const auto on_bucket = [](const TeamsAtWork& run) {
    std::vector<Measured> found = light_team(run);
    found.push_back(bucket_used(run));
    return found;
  };
  targets.add_fair("bucket, a light team that never waits", false, "team", {batch, light},
                   on_bucket);
  Team patient = light;
  patient.max_wait = kPatient;
  targets.add_fair("bucket, a light team that may wait", false, "team", {batch, patient},
                   on_bucket);

  const Team holders{.name = "batch", .callers = 60, .max_wait = kPatient, .work = kSecond};
  patient = {.name = "light",
             .every = 200 * kMillisecond,
             .max_wait = kPatient,
             .work = 200 * kMillisecond};
  targets.add_fair("slots, a light team that may wait", true, "team", {holders, patient},
                   light_team);
  targets.add_fair("slots, one team alone", true, "team", {holders}, [](const TeamsAtWork& run) {
    const double used = after_warm_up(run, "").slot_seconds / kSlotCount / kMeasuredSeconds;
    return std::vector<Measured>{{.what = "used, %", .value = 100 * used, .least = 95}};
  });
}

/// As providers really count: 400,000 tokens a minute are there, and so only 200 calls.
void add_quota_by_the_minute(Targets& targets) {
  static constexpr Micros kFrom = 60 * kSecond;
  static constexpr Micros kUntil = 360 * kSecond;
  const MockProvider provider({{0, 400'000.0 / 60 / 0.75}}, 60 * kSecond, true);
  const Team batch{
      .name = "batch", .cost = 2000, .callers = 40, .max_wait = kPatient, .work = 2 * kSecond};
  const Team light{.name = "light",
                   .cost = 2000,
                   .every = 2 * kSecond,
                   .max_wait = kPatient,
                   .work = 2 * kSecond};
  const auto measure = [](const TeamsAtWork& run) -> std::vector<Measured> {
    const TeamFigures calls = run.figures("", kFrom, kUntil);
    return {{.what = "throttled, %", .value = 100 * calls.throttled / calls.admitted, .most = 2},
            {.what = "used, %", .value = 100 * calls.cost / 2'000'000, .least = 85},
            {.what = "the light team's p95 wait, ms",
             .value = run.figures("light", kFrom, kUntil).p95_wait_ms,
             .most = 1000}};
  };
  targets.all.push_back({"provider and rule by the minute, fair",
                         {.rule = "{name: minute, algorithm: token_bucket, unit: tokens, limit: "
                                  "2000000, window: 1m, fair: team, adapt: true}",
                          .teams = {batch, light},
                          .length = kUntil,
                          .provider = provider},
                         measure});
}

}  // namespace

std::vector<SharingTarget> sharing_targets() {
  Targets targets;
  add_two_floods(targets);
  add_light_teams(targets);
  targets.add_provider("provider with 0.25 s of burst", kSecond / 4, false, "adapt: true");
  targets.add_provider("provider with 10 s of burst and Retry-After, fair", 10 * kSecond, true,
                       "adapt: true, fair: team");
  add_quota_by_the_minute(targets);
  return targets.all;
}

}  // namespace sluice::test
