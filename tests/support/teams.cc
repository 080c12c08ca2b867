#include "tests/support/teams.h"

#include <algorithm>
#include <cmath>

namespace sluice::test {

double MockProvider::available(Micros time) const {
  return 0.75 * std::prev(rates_.upper_bound(time))->second;
}

std::optional<Micros> MockProvider::call(Micros time, std::int64_t cost) {
  const double rate = available(time) / kSecond;
  used_ = std::max(0.0, used_ - (rate * static_cast<double>(std::max<Micros>(0, time - at_))));
  at_ = std::max(at_, time);
  const double missing = used_ + static_cast<double>(cost) - (rate * static_cast<double>(depth_));
  if (missing > 0) return gives_retry_time_ ? kSecond : 0;
  used_ += static_cast<double>(cost);
  return std::nullopt;
}

TeamsAtWork::TeamsAtWork(Trial trial, const std::vector<Store>& stores,
                         detail::ManualScheduler& agenda, std::function<Micros()> now,
                         std::uint32_t seed)
    : trial_(std::move(trial)),
      agenda_(agenda),
      now_(std::move(now)),
      start_(now_()),
      random_(seed) {
  for (const Store& store : stores)
    limiters_.emplace_back(store, parse_rules("rules: [" + trial_.rule + "]"));
  for (const Team& team : trial_.teams) {
    for (int i = 0; i < team.callers; ++i)
      after(team.from + (i * kMillisecond), [this, &team] { ask(team, true); });
    if (team.every > 0) after(team.from, [this, &team] { arrive(team); });
  }
}

void TeamsAtWork::after(Micros span, std::function<void()> action) {
  agenda_.at(now_() + span, std::move(action));
}

void TeamsAtWork::arrive(const Team& team) {
  if (elapsed() >= trial_.length) return;
  ask(team, false);
  const double gap = std::exponential_distribution(1.0)(random_) * static_cast<double>(team.every);
  after(std::llround(gap), [this, &team] { arrive(team); });
}

void TeamsAtWork::ask(const Team& team, bool again) {
  const Micros began = elapsed();
  if (began >= std::min(trial_.length, team.until)) return;
  const Limiter& limiter = limiters_[team.instance.value_or(turn_++ % limiters_.size())];
  limiter.acquire_async(
      {{"team", team.name}}, {{"requests", team.cost}, {"tokens", team.cost}},
      AcquireOptions().max_wait(std::chrono::milliseconds(team.max_wait / kMillisecond)),
      [=, this, &team, &limiter](Decision decision) {
        const Micros time = elapsed();
        const Answer answer{
            .team = &team, .at = time, .waited = time - began, .admitted = decision.allowed()};
        after(0, [=, this, &limiter, kept = std::make_shared<Decision>(std::move(decision))] {
          act_on(answer, *kept, limiter, again);
        });
      });
}

void TeamsAtWork::act_on(Answer answer, Decision& decision, const Limiter& limiter, bool again) {
  const Team& team = *answer.team;
  const auto go_on = [this, &team, again] {
    if (again) ask(team, true);
  };
  if (!answer.admitted) {
    answers_.push_back(answer);
    after(team.pause.value_or(decision.retry_after().count()), go_on);
    return;
  }
  const std::int64_t actual = team.actual.value_or(team.cost);
  const std::optional<Micros> retry =
      trial_.provider ? trial_.provider->call(answer.at, actual) : std::nullopt;
  answer.throttled = retry.has_value();
  answer.held = retry ? 20 * kMillisecond
                      : std::uniform_int_distribution(team.work / 2, team.work * 3 / 2)(random_);
  answers_.push_back(answer);
  after(answer.held, [=, &limiter, ticket = decision.ticket().detach()] {
    const auto ignore = [](TicketStatus /*status*/) {};
    if (retry) {
      limiter.settle_throttled_async(ticket, std::chrono::milliseconds(*retry / kMillisecond),
                                     ignore);
    } else if (!ticket.empty()) {
      limiter.settle_async(ticket, {{"tokens", actual}}, true, ignore);
    }
    go_on();
  });
}

TeamFigures TeamsAtWork::figures(const std::string& name, Micros from, Micros until) const {
  TeamFigures sum;
  std::vector<Micros> waits;
  for (const Answer& answer : answers_) {
    const Team& team = *answer.team;
    if ((!name.empty() && team.name != name) || answer.at < from || answer.at >= until) continue;
    ++sum.asked;
    if (!answer.admitted) continue;
    ++sum.admitted;
    waits.push_back(answer.waited);
    if (answer.throttled) ++sum.throttled;
    if (!answer.throttled) sum.cost += static_cast<double>(team.actual.value_or(team.cost));
    sum.slot_seconds += static_cast<double>(team.cost * answer.held) / kSecond;
  }
  std::ranges::sort(waits);
  if (!waits.empty())
    sum.p95_wait_ms = static_cast<double>(waits[waits.size() * 95 / 100]) / kMillisecond;
  return sum;
}

}  // namespace sluice::test
