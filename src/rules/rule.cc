#include "sluice/rule.h"

#include "rules/spec.h"
#include "support/access.h"

namespace sluice {
namespace {

using detail::Access;
using detail::Algorithm;
using detail::edit;
using detail::MatchSpec;
using detail::Policy;
using detail::WindowSpec;
using std::chrono::milliseconds;

Rule make_rule(Algorithm algorithm, std::string name, std::int64_t limit,
               std::optional<WindowSpec> window) {
  return Access::make<Rule>(detail::RuleSpec{
      .name = std::move(name), .algorithm = algorithm, .base = {.limit = limit, .window = window}});
}

WindowSpec calendar_window(CalendarUnit unit) {
  using Unit = detail::Calendar::Unit;
  if (unit == CalendarUnit::day) return {.length = std::chrono::days(1), .unit = Unit::day};
  if (unit == CalendarUnit::week) return {.length = std::chrono::weeks(1), .unit = Unit::week};
  return {.length = detail::kUsualMonth, .unit = Unit::month};
}

template <typename Builder, typename Owner, typename Field, typename Value>
Builder& with(Builder& builder, Field Owner::* field, Value value) {
  auto& spec = edit(Access::impl(builder));
  if constexpr (std::is_same_v<decltype(spec), Owner&>) {
    spec.*field = std::move(value);
  } else if constexpr (std::is_same_v<Owner, Policy>) {
    spec.policy.*field = std::move(value);
  } else {
    spec.base.*field = std::move(value);
  }
  return builder;
}

using Numbers = detail::OverrideSpec;
using Spec = detail::RuleSpec;

/// As `edit`, but copies only a spec that another rule shares. Otherwise adding n overrides would
/// copy n^2 of them.
Spec& edit_in_place(std::shared_ptr<const Spec>& spec) {
  if (spec.use_count() > 1) return edit(spec);
  // Releasing this second reference orders the change after other threads' last reads.
  return *std::const_pointer_cast<Spec>(spec);
}

}  // namespace

Match::Match(MatchSpec spec) : impl_(std::make_shared<MatchSpec>(std::move(spec))) {}
Match::Match(std::string value) : Match(MatchSpec{.text = std::move(value)}) {}
Match::Match(const char* value) : Match(std::string(value)) {}

Match Match::any_of(const std::vector<Match>& choices) {
  MatchSpec spec{.kind = MatchSpec::Kind::any_of};
  for (const Match& choice : choices) spec.parts.push_back(*choice.impl_);
  return Match(std::move(spec));
}
Match Match::prefix(std::string text) {
  return Match(MatchSpec{.kind = MatchSpec::Kind::prefix, .text = std::move(text)});
}
Match Match::regex(std::string pattern) {
  return Match(MatchSpec{.kind = MatchSpec::Kind::regex, .text = std::move(pattern)});
}
Match Match::route(std::string pattern) {
  return Match(MatchSpec{.kind = MatchSpec::Kind::route, .text = std::move(pattern)});
}
Match Match::cidr(std::string network) {
  return Match(MatchSpec{.kind = MatchSpec::Kind::cidr, .text = std::move(network)});
}
Match Match::negate(const Match& match) {
  return Match(MatchSpec{.kind = MatchSpec::Kind::negate, .parts = {*match.impl_}});
}

Override::Override() : impl_(std::make_shared<Numbers>()) {}

Override& Override::when(std::string attribute, const Match& match) {
  edit(impl_).when.push_back({.attribute = std::move(attribute), .match = *Access::impl(match)});
  return *this;
}
Override& Override::limit(std::int64_t value) { return with(*this, &Numbers::limit, value); }
Override& Override::window(milliseconds value) {
  return with(*this, &Numbers::window, WindowSpec{.length = value});
}
Override& Override::burst(std::int64_t value) { return with(*this, &Numbers::burst, value); }
Override& Override::max_wait(milliseconds value) { return with(*this, &Numbers::max_wait, value); }
Override& Override::queue(std::int64_t value) { return with(*this, &Numbers::queue, value); }
Override& Override::lease(milliseconds value) { return with(*this, &Numbers::lease, value); }

Rule::Rule(Spec spec) : impl_(std::make_shared<Spec>(std::move(spec))) {}

Rule Rule::fixed_window(std::string name, std::int64_t limit, Window window) {
  return make_rule(Algorithm::fixed_window, std::move(name), limit, {{.length = window}});
}
Rule Rule::fixed_window(std::string name, std::int64_t limit, CalendarUnit unit) {
  return make_rule(Algorithm::fixed_window, std::move(name), limit, calendar_window(unit));
}
Rule Rule::sliding_log(std::string name, std::int64_t limit, Window window) {
  return make_rule(Algorithm::sliding_log, std::move(name), limit, {{.length = window}});
}
Rule Rule::sliding_window(std::string name, std::int64_t limit, Window window) {
  return make_rule(Algorithm::sliding_window, std::move(name), limit, {{.length = window}});
}
Rule Rule::weighted_window(std::string name, std::int64_t limit, Window window) {
  return make_rule(Algorithm::weighted_window, std::move(name), limit, {{.length = window}});
}
Rule Rule::token_bucket(std::string name, std::int64_t limit, Window window) {
  return make_rule(Algorithm::token_bucket, std::move(name), limit, {{.length = window}});
}
Rule Rule::leaky_bucket(std::string name, std::int64_t limit, Window window) {
  return make_rule(Algorithm::leaky_bucket, std::move(name), limit, {{.length = window}});
}
Rule Rule::concurrency(std::string name, std::int64_t limit) {
  return make_rule(Algorithm::concurrency, std::move(name), limit, std::nullopt);
}

const std::string& Rule::name() const { return impl_->name; }

Rule& Rule::when(std::string attribute, const Match& match) {
  edit(impl_).base.when.push_back(
      {.attribute = std::move(attribute), .match = *Access::impl(match)});
  return *this;
}
Rule& Rule::add_override(const Override& numbers) {
  edit_in_place(impl_).overrides.push_back(*Access::impl(numbers));
  return *this;
}
Rule& Rule::key(std::vector<std::string> attributes) {
  return with(*this, &Spec::key, std::move(attributes));
}
Rule& Rule::unit(std::string name) { return with(*this, &Spec::unit, std::move(name)); }
Rule& Rule::count(Count value) { return with(*this, &Spec::count, value); }
Rule& Rule::missing(Missing value) { return with(*this, &Spec::missing, value); }
Rule& Rule::shadow(bool value) { return with(*this, &Spec::shadow, value); }
Rule& Rule::on_failure(OnFailure value) { return with(*this, &Policy::on_failure, value); }
Rule& Rule::ignore_case(std::vector<std::string> attributes) {
  return with(*this, &Spec::ignore_case, std::move(attributes));
}
Rule& Rule::limit_from(std::string attribute) {
  return with(*this, &Spec::limit_from, std::move(attribute));
}
Rule& Rule::anchor_from(std::string attribute) {
  return with(*this, &Spec::anchor_from, std::move(attribute));
}
Rule& Rule::clear_on_success(bool value) { return with(*this, &Spec::clear_on_success, value); }
Rule& Rule::block(std::vector<milliseconds> steps) {
  return with(*this, &Spec::block, std::move(steps));
}
Rule& Rule::align(Align value) { return with(*this, &Spec::align, value); }
Rule& Rule::timezone(std::string name) { return with(*this, &Spec::timezone, std::move(name)); }
Rule& Rule::buckets(std::int64_t value) { return with(*this, &Spec::buckets, value); }
Rule& Rule::strict(bool value) { return with(*this, &Spec::strict, value); }
Rule& Rule::burst(std::int64_t value) { return with(*this, &Numbers::burst, value); }
Rule& Rule::max_wait(milliseconds value) { return with(*this, &Numbers::max_wait, value); }
Rule& Rule::queue(std::int64_t value) { return with(*this, &Numbers::queue, value); }
Rule& Rule::lease(milliseconds value) { return with(*this, &Numbers::lease, value); }

Rule& Rule::shards(std::int64_t count) { return with(*this, &Spec::shards, count); }

Rule& Rule::fair(std::string attribute, const std::map<std::string, double>& weights,
                 double headroom) {
  return with(*this, &Spec::fair,
              detail::FairSpec{.by = std::move(attribute),
                               .weights = {weights.begin(), weights.end()},
                               .headroom = headroom});
}

Rule& Rule::adapt() { return with(*this, &Spec::adapt, detail::AdaptSpec()); }

Rule& Rule::adapt(std::int64_t floor) {
  return with(*this, &Spec::adapt, detail::AdaptSpec{.floor = floor});
}

Rule& Rule::local_guard(std::int64_t limit, Window window) {
  edit(impl_).local.guard = {.limit = limit, .window = window};
  return *this;
}

Rule& Rule::remember_denials(milliseconds span) {
  edit(impl_).local.denials = span;
  return *this;
}

Rule& Rule::prefetch() {
  edit(impl_).local.prefetch = true;
  return *this;
}

Rule& Rule::prefetch(std::int64_t most) {
  edit(impl_).local.most_prefetched = most;
  return prefetch();
}

}  // namespace sluice
