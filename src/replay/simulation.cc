#include "replay/simulation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/text.h"

namespace sluice::replay {
namespace {

constexpr std::size_t kMembersShown = 20;

/// Times that are rounded bunch the requests together, and hide which side of an edge they are on.
bool is_too_coarse(const detail::Quota& quota, detail::Micros resolution) {
  using detail::Algorithm;
  if (quota.algorithm == Algorithm::fixed_window && !quota.from_first_request)
    return quota.window % resolution != 0;
  const bool bucket =
      quota.algorithm == Algorithm::token_bucket || quota.algorithm == Algorithm::leaky_bucket;
  const bool shallow =
      detail::Wide{quota.depth + 1} * quota.window <= detail::Wide{quota.limit} * resolution;
  return quota.window < 10 * resolution || (bucket && shallow);
}

}  // namespace

Simulation::Simulation(const detail::RuleSet& rules, bool compare, std::optional<Goal> goal,
                       absl::TimeZone zone)
    : rules_(rules), goal_(goal), rivals_(rules.rules().size()) {
  report_.zone = zone;
  for (const detail::CompiledRule& rule : rules.rules()) {
    for (int kind = 1; compare && kind <= detail::kLastAlgorithm; ++kind) {
      const auto rival = static_cast<detail::Algorithm>(kind);
      if (rival != detail::Algorithm::concurrency) rivals_[runs_.size()].emplace_back(rule, rival);
    }
    runs_.emplace_back(rule, rule.spec().algorithm);
    timelines_.emplace_back(zone);
    if (goal) suggesters_.emplace_back(rule);
  }
}

void Simulation::add(const Arrival& arrival) {
  const detail::Micros now = arrival.time;
  if (report_.all.admitted + report_.all.denied == 0) report_.first_time = now;
  if (std::exchange(report_.last_time, now) != now && now % resolution_ != 0)
    resolution_ = now % detail::kSecond == 0 ? detail::kSecond : 1;
  questions_.clear();
  for (const Hit& hit : arrival.hits) questions_.push_back(runs_[hit.rule].open(hit, now));
  outcomes_.resize(questions_.size());
  const bool admitted = decide(questions_, detail::Intent::acquire, now, outcomes_);
  ++(admitted ? report_.all.admitted : report_.all.denied);

  for (std::size_t i = 0; const Hit& hit : arrival.hits) {
    const detail::Outcome& own = outcomes_[i++];
    runs_[hit.rule].record(hit, own, admitted, now);
    timelines_[hit.rule].add(
        now, {.admitted = own.fits && admitted ? 1 : 0, .denied = own.fits ? 0 : 1});
    if (goal_) suggesters_[hit.rule].add(hit, now);
    for (RuleRun& rival : rivals_[hit.rule]) {
      const detail::Question question = rival.open(hit, now);
      detail::Outcome outcome;
      decide({&question, 1}, detail::Intent::acquire, now, {&outcome, 1});
      rival.record(hit, outcome, true, now);
    }
  }
}

std::vector<std::string> Simulation::notes_on(const detail::CompiledRule& rule,
                                              const RuleReport& result) const {
  const detail::RuleSpec& spec = rule.spec();
  if (spec.algorithm == detail::Algorithm::concurrency)
    return {"is left out, since a trace does not say when calls end"};
  if (result.figures.matched == 0) {
    return {fmt::format("matched no request; it looks at the attributes {}",
                        fmt::join(attributes_of(spec), ", "))};
  }
  if (result.figures.tally.denied == 0 && result.figures.worst_burst.cost == 0 &&
      spec.unit != detail::kRequests)
    return {fmt::format("counts {}, and the trace gives no cost in that unit", spec.unit)};

  std::vector<std::string> notes;
  if (std::ranges::any_of(rule.variants(), [this](const auto& variant) {
        return is_too_coarse(variant.quota, resolution_);
      })) {
    notes.push_back(
        fmt::format("is too fine for this trace's whole-{} timestamps, so its figures are rough",
                    resolution_ == detail::kSecond ? "second" : "minute"));
  }
  if (spec.count == Count::successes)
    notes.emplace_back("counts successes, and every request is taken to be one");
  if (spec.count == Count::failures)
    notes.emplace_back("counts failures, and every request is taken to be one");
  const auto& members = result.figures.members;
  if (spec.fair && members.size() == 1 && !members.front().name)
    notes.push_back("is fair by " + detail::in_quotes(spec.fair->by) + ", which no request has");
  if (spec.adapt)
    notes.emplace_back("adapts, but a trace has no push-back, so its whole limit is in force");
  if (spec.fair && (result.suggestion || !result.comparison.empty()))
    notes.emplace_back("is fair, which its suggestion and the other algorithms leave out");
  if (spec.block && result.suggestion)
    notes.emplace_back("blocks keys, which its suggestion leaves out");
  if (goal_ && !result.suggestion) {
    notes.push_back(fmt::format("has no suggestion, since its overrides{} decide the outcome",
                                spec.limit_from ? " and limit_from" : ""));
  }
  return notes;
}

Report Simulation::finish() {
  for (std::size_t i = 0; const detail::CompiledRule& rule : rules_.rules()) {
    const detail::RuleSpec& spec = rule.spec();
    RuleReport result{.name = spec.name,
                      .unit = spec.unit,
                      .quota = rule.variants().front().quota,
                      .has_other_limits = !spec.overrides.empty() || spec.limit_from,
                      .shadow = spec.shadow,
                      .figures = std::move(runs_[i].figures),
                      .timeline = std::move(timelines_[i])};
    if (runs_[i].shares) result.figures.members = runs_[i].shares->busiest(kMembersShown);
    for (RuleRun& rival : rivals_[i]) result.comparison.push_back(std::move(rival.figures));
    if (goal_) result.suggestion = suggesters_[i].suggest(*goal_);
    for (const std::string& note : notes_on(rule, result))
      report_.notes.push_back(fmt::format("rule {} {}", detail::in_quotes(spec.name), note));
    if (spec.algorithm != detail::Algorithm::concurrency)
      report_.rules.push_back(std::move(result));
    ++i;
  }
  report_.goal = goal_.value_or(Goal());
  return std::move(report_);
}

}  // namespace sluice::replay
