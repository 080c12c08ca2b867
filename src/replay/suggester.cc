#include "replay/suggester.h"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "replay/rule_run.h"

namespace sluice::replay {
namespace {

/// A value up to `most` that passes, where the one below it does not. Denials need not fall
/// strictly as a limit rises, so only a value that was seen to pass is returned.
template <typename Test>
std::optional<detail::Amount> least_passing(detail::Amount most, Test passes) {
  detail::Amount failing = 0;
  detail::Amount passing = 1;
  while (!passes(passing)) {
    if (passing == most) return std::nullopt;
    failing = std::exchange(passing, std::min(4 * passing, most));
  }
  while (passing - failing > 1) {
    const detail::Amount middle = failing + ((passing - failing) / 2);
    (passes(middle) ? passing : failing) = middle;
  }
  return passing;
}

}  // namespace

Suggester::Suggester(const detail::CompiledRule& rule)
    : rule_(rule), owners_(counter_owners(rule)) {}

void Suggester::add(const Hit& hit, detail::Micros time) {
  if (++requests_ > 100'000'000)
    throw std::runtime_error(
        "--suggest takes up to 100,000,000 requests for a rule; use a shorter trace");
  const auto next = static_cast<std::uint32_t>(quotas_.size());
  const std::uint32_t quota = quotas_.try_emplace({hit.variant, hit.stated}, next).first->second;
  samples_[{owners_[hit.variant], hit.key}].push_back(
      {.time = time, .cost = hit.cost, .quota = quota});
  met_own_numbers_ = met_own_numbers_ || (hit.variant == 0 && !hit.stated.limit && hit.cost > 0);
}

std::int64_t Suggester::denials(const Suggestion& numbers, bool of_keys,
                                std::int64_t enough) const {
  detail::RuleSpec spec = rule_.spec();
  spec.base.limit = numbers.limit;
  spec.base.burst = numbers.burst;
  const detail::CompiledRule tried(std::move(spec), regexes_);
  std::vector<detail::Claim> claims(quotas_.size(), claims_of(tried).front());
  for (const auto& [source, number] : quotas_)
    claims[number].quota = source.second.over(tried, source.first);
  std::int64_t denied = 0;
  for (const auto& [key, samples] : samples_) {
    detail::Counter counter = unused_counter(rule_.spec().algorithm);
    for (const Sample& sample : samples) {
      claims[sample.quota].cost = sample.cost;
      const detail::Question question{.claim = &claims[sample.quota], .counter = &counter};
      detail::Outcome outcome;
      decide({&question, 1}, detail::Intent::acquire, sample.time, {&outcome, 1});
      if (outcome.fits) continue;
      if (++denied > enough) return denied;
      if (of_keys) break;
    }
  }
  return denied;
}

std::optional<Suggestion> Suggester::suggest(const Goal& goal) const {
  if (!met_own_numbers_) return std::nullopt;
  const std::int64_t total = goal.of_keys ? std::ssize(samples_) : requests_;
  const auto allowed =
      static_cast<std::int64_t>(std::floor((goal.share * static_cast<double>(total)) + 1e-9));
  const auto meets = [&](const Suggestion& numbers) {
    return denials(numbers, goal.of_keys, allowed) <= allowed;
  };
  const bool has_burst = rule_.spec().algorithm == detail::Algorithm::token_bucket;
  // A bucket gets the lowest rate that works with a window's worth of burst, then the least burst.
  const std::optional<detail::Amount> limit =
      least_passing(detail::kMaxAmount, [&](detail::Amount tried) {
        return meets({.limit = tried, .burst = has_burst ? std::optional(tried) : std::nullopt});
      });
  if (!limit) return std::nullopt;
  Suggestion found{.limit = *limit, .total = total};
  if (has_burst)
    found.burst = least_passing(
        *limit, [&](detail::Amount tried) { return meets({.limit = *limit, .burst = tried}); });
  found.denied = denials(found, goal.of_keys, allowed);
  return found;
}

}  // namespace sluice::replay
