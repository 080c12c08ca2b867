#pragma once

#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "sluice/sluice.h"
#include "support/scheduler.h"

// Teams that call through several instances, on a simulated clock or a real one.
namespace sluice::test {

using detail::kMillisecond;
using detail::kSecond;
using detail::Micros;

struct Team {
  /// Its value of the attribute `team`.
  std::string name;
  /// Nothing means each in turn.
  std::optional<std::size_t> instance;
  std::int64_t cost = 1;
  /// What a call is settled for, if not its cost.
  std::optional<std::int64_t> actual;
  /// Each of these callers asks again as soon as its call has ended.
  int callers = 0;
  /// If not 0, requests also arrive at random, this far apart on average, and are never retried.
  Micros every = 0;
  Micros max_wait = 0;
  /// How long a denied caller pauses. Nothing means the retry time that it was given.
  std::optional<Micros> pause;
  /// How long a call takes on average.
  Micros work = 0;
  Micros from = 0;
  Micros until = INT64_MAX;
};

/// An upstream with a token bucket of its own, of which another consumer takes a steady quarter.
class MockProvider {
 public:
  /// `rates` gives the units per second from each time on. The bucket holds `depth` of those.
  MockProvider(std::map<Micros, double> rates, Micros depth, bool gives_retry_time)
      : rates_(std::move(rates)), depth_(depth), gives_retry_time_(gives_retry_time) {}

  /// Units per second that the other consumer leaves.
  [[nodiscard]] double available(Micros time) const;
  /// The retry time, if the call is throttled.
  std::optional<Micros> call(Micros time, std::int64_t cost);

 private:
  std::map<Micros, double> rates_;
  Micros depth_;
  bool gives_retry_time_;
  Micros at_ = 0;
  double used_ = 0;
};

struct Trial {
  /// One rule, in YAML.
  std::string rule;
  std::vector<Team> teams;
  Micros length = 0;
  std::optional<MockProvider> provider;
};

struct TeamFigures {
  double asked = 0;
  double admitted = 0;
  double throttled = 0;
  /// Of the calls that were not throttled.
  double cost = 0;
  double slot_seconds = 0;
  double p95_wait_ms = 0;
};

/// Plays a trial on an agenda, whose owner moves it on. Its actions run on that thread.
class TeamsAtWork {
 public:
  /// `now` is for any thread. This must outlive the agenda's last move.
  TeamsAtWork(Trial trial, const std::vector<Store>& stores, detail::ManualScheduler& agenda,
              std::function<Micros()> now, std::uint32_t seed);

  /// Of the requests that were answered between these times. An empty name means all teams.
  [[nodiscard]] TeamFigures figures(const std::string& name, Micros from, Micros until) const;
  [[nodiscard]] const Trial& trial() const { return trial_; }

 private:
  struct Answer {
    const Team* team = nullptr;
    Micros at = 0;
    Micros waited = 0;
    Micros held = 0;
    bool admitted = false;
    bool throttled = false;
  };

  [[nodiscard]] Micros elapsed() const { return now_() - start_; }
  void after(Micros span, std::function<void()> action);
  void arrive(const Team& team);
  void ask(const Team& team, bool again);
  void act_on(Answer answer, Decision& decision, const Limiter& limiter, bool again);

  Trial trial_;
  detail::ManualScheduler& agenda_;
  std::function<Micros()> now_;
  Micros start_;
  std::mt19937 random_;
  std::size_t turn_ = 0;
  std::vector<Answer> answers_;
  std::vector<Limiter> limiters_;
};

}  // namespace sluice::test
