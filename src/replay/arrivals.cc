#include "replay/arrivals.h"

#include <algorithm>

#include "rules/keys.h"
#include "rules/matching.h"
#include "rules/quotas.h"
#include "rules/request_checks.h"
#include "rules/resolve.h"

namespace sluice::replay {
namespace {

bool comes_later(const Arrival& a, const Arrival& b) {
  return std::pair(a.time, a.place) > std::pair(b.time, b.place);
}

bool build_key(const detail::RuleSpec& rule, const Attributes& attributes, std::string& key) {
  thread_local std::string values;
  values.clear();
  std::string folded;
  for (const std::string& attribute : rule.key) {
    const auto value = detail::key_value(rule, attributes, attribute, folded);
    if (!value) return false;
    detail::append_key_value(values, attribute, *value);
  }

  if (!values.empty()) key.assign(values, 1);
  return true;
}

void refuse_if(const std::optional<detail::Fault>& fault) {
  if (fault) throw wire::BadRequest(fault->field, fault->message);
}

Stated stated_for(const detail::CompiledRule& rule, std::size_t place,
                  const Attributes& attributes) {
  if (!rule.spec().limit_from && !rule.spec().anchor_from) return {};
  const detail::CompiledRule::Variant& variant = rule.variants()[place];
  detail::Check check = variant_check(rule, variant, "");
  refuse_if(resolve_from_request(rule, variant, attributes, check));
  Stated stated{.anchor = check.claim.quota.calendar.anchor};
  if (check.label.source == detail::LimitSource::request) stated.limit = check.claim.quota.limit;
  return stated;
}

}  // namespace

detail::Quota Stated::over(const detail::CompiledRule& rule, std::size_t variant) const {
  detail::Quota quota = rule.variants()[variant].quota;
  quota.calendar.anchor = anchor;
  if (!limit) return quota;
  const detail::RuleSpec& spec = rule.spec();
  return with_limit(quota, spec, variant == 0 ? spec.base : spec.overrides[variant - 1], *limit,
                    -1);
}

Arrival arrival_of(const Event& event, std::int64_t line, const detail::RuleSet& rules) {
  const auto& [attributes, cost, options] = event.request;
  refuse_if(detail::find_fault(attributes));
  refuse_if(detail::find_fault(cost));
  refuse_if(detail::find_fault(options));
  Arrival arrival{.time = event.time, .line = line};
  for (std::uint32_t place = 0; place < rules.rules().size(); ++place) {
    const detail::CompiledRule& rule = rules.rules()[place];
    const detail::RuleSpec& spec = rule.spec();
    if (spec.algorithm == detail::Algorithm::concurrency || !rule.applies_to(attributes)) continue;
    Hit& hit = arrival.hits.emplace_back(
        Hit{.rule = place,
            .variant = static_cast<std::uint32_t>(resolve_variant(rule, attributes)),
            .cost = cost.find(spec.unit).value_or(spec.unit == detail::kRequests ? 1 : 0)});
    if (build_key(spec, attributes, hit.key)) {
      hit.stated = stated_for(rule, hit.variant, attributes);
      if (spec.fair) hit.sharing = rule.sharing().of_request(attributes);
      continue;
    }
    arrival.hits.pop_back();
    if (detail::Checks unused; spec.missing == Missing::reject)
      refuse_if(match_rules(rules, detail::Amendments::none(), attributes, cost, unused));
  }
  return arrival;
}

void ArrivalQueue::push(Arrival arrival) {
  arrival.place = pushed_++;
  if (ordered_.empty() || ordered_.back().time <= arrival.time) {
    ordered_.push_back(std::move(arrival));
    return;
  }
  strays_.push_back(std::move(arrival));
  std::ranges::push_heap(strays_, comes_later);
}

Arrival ArrivalQueue::pop() {
  const bool stray =
      ordered_.empty() || (!strays_.empty() && comes_later(ordered_.front(), strays_.front()));
  if (stray) std::ranges::pop_heap(strays_, comes_later);
  Arrival arrival = std::move(stray ? strays_.back() : ordered_.front());
  stray ? strays_.pop_back() : ordered_.pop_front();
  if (arrival.time < now_ && late_++ == 0) first_late_line_ = arrival.line;
  arrival.time = now_ = std::max(now_, arrival.time);
  return arrival;
}

}  // namespace sluice::replay
