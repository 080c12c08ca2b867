#include "server/config/proxy_warnings.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/config/condition_warnings.h"
#include "support/text.h"

namespace sluice::server {
namespace {

using detail::CompiledRule;
using detail::in_quotes;

std::string complaint_of_unit(const Config& config, const std::string& unit) {
  if (unit == detail::kRequests) return "";
  if (!is_model_unit(unit)) {
    return fmt::format(
        "unit: the proxy never charges {}, only requests, {}; if the rule is for other callers, "
        "add when: {{via: {{not: proxy}}}}",
        in_quotes(unit), fmt::join(kModelUnits, ", "));
  }
  if (!config.proxy.models)
    return fmt::format("unit: with models: false, the proxy never charges {}", in_quotes(unit));
  if (unit == detail::kMoney && config.prices.empty())
    return "unit: the file has no prices, so the proxy refuses the model calls that match this "
           "rule";
  return "";
}

/// Whether the conditions could hold on one of the file's upstreams.
bool fits_an_upstream(const Config& config, const detail::Conditions& when) {
  const auto& upstreams = config.upstreams.entries;
  return upstreams.empty() || std::ranges::any_of(upstreams, [&](const UpstreamPtr& upstream) {
           return when.hold_given({{kUpstreamAttribute, upstream->name}}) != false;
         });
}

std::vector<std::string> complaints_of(const Config& config, const CompiledRule& rule) {
  const detail::RuleSpec& spec = rule.spec();
  const std::set<std::string> attributes = attributes_of(spec);
  const bool by_upstream = attributes.contains(kUpstreamAttribute);
  std::vector<std::string> found;
  if (std::string complaint = complaint_of_unit(config, spec.unit); !complaint.empty())
    found.push_back(std::move(complaint));
  if (by_upstream && config.upstreams.entries.empty() && !config.declares(kUpstreamAttribute))
    found.emplace_back("the attribute \"upstream\" is set only if the file lists upstreams");
  if (!std::ranges::all_of(rule.variants(), [&](const CompiledRule::Variant& variant) {
        return fits_an_upstream(config, variant.when);
      }))
    found.emplace_back("a condition on \"upstream\" holds for none of the names in upstreams");
  if (spec.adapt && config.proxy.models && !attributes.contains("model")) {
    found.emplace_back(
        "adapt: this rule adapts for all models at once, so throttled calls to one model slow the "
        "others; if the provider has a limit for each model, add model to the key");
  }
  if (spec.adapt && config.upstreams.entries.size() > 1 && !by_upstream) {
    found.emplace_back(
        "adapt: this rule adapts for all upstreams at once, so one that throttles slows the "
        "others; "
        "add upstream to the key");
  }
  return found;
}

/// The name or the prefix, if the entry's only condition is one such on the model.
const detail::MatchSpec* sole_model_match(const PriceEntry& entry) {
  using enum detail::MatchSpec::Kind;
  if (entry.when.specs.size() != 1 || entry.when.specs.front().attribute != "model") return nullptr;
  const detail::MatchSpec* match = &entry.when.specs.front().match;
  while (match->parts.size() == 1 && match->kind != negate) match = &match->parts.front();
  return match->kind == equals || match->kind == prefix ? match : nullptr;
}

bool hides(const PriceEntry& earlier, const PriceEntry& later) {
  if (earlier.when.specs.empty()) return true;
  const detail::MatchSpec* const wide = sole_model_match(earlier);
  const detail::MatchSpec* const narrow = sole_model_match(later);
  if (wide == nullptr || narrow == nullptr) return false;
  return wide->kind == detail::MatchSpec::Kind::prefix
             ? narrow->text.starts_with(wide->text)
             : narrow->kind == wide->kind && narrow->text == wide->text;
}

void warn_of_absent_attributes(const Config& config, const When& when,
                               std::vector<std::string>& warnings) {
  for (const detail::ConditionSpec& condition : when.specs) {
    const std::string& name = condition.attribute;
    if (config.supplies("proxy", name)) continue;
    warnings.push_back(fmt::format("{}: when: no call through the proxy has the attribute {}",
                                   when.place, in_quotes(name)));
  }
}

void warn_of_prices(const Config& config, std::vector<std::string>& warnings) {
  const std::vector<PriceEntry>& prices = config.prices;
  if (!prices.empty() && !config.proxy.models)
    warnings.push_back(prices.front().when.place + ": prices have no effect with models: false");
  for (auto entry = prices.begin(); entry != prices.end(); ++entry) {
    const auto earlier = std::find_if(
        prices.begin(), entry, [&](const PriceEntry& other) { return hides(other, *entry); });
    if (earlier != entry) {
      warnings.push_back(fmt::format(
          "{}: this price never applies, because the one at {} matches first; put the narrower one "
          "above it",
          entry->when.place, earlier->when.place));
    }
    warn_of_absent_attributes(config, entry->when, warnings);
    if (!fits_an_upstream(config, entry->when.compiled))
      warnings.push_back(entry->when.place + ": this price is for none of the names in upstreams");
  }
}

}  // namespace

std::vector<std::string> find_proxy_warnings(const Config& config,
                                             const std::vector<std::string>& places) {
  std::vector<std::string> warnings;
  for (std::size_t place = 0; place < places.size(); ++place) {
    const CompiledRule& rule = config.compiled->rules()[place];
    if (!may_apply_via(rule, "proxy")) continue;
    for (const std::string& complaint : complaints_of(config, rule)) {
      warnings.push_back(
          fmt::format("{}: rule {}: {}", places[place], in_quotes(rule.spec().name), complaint));
    }
  }
  std::ranges::move(find_absent_attributes(config, "proxy", places), std::back_inserter(warnings));
  warn_of_prices(config, warnings);
  for (const UpstreamPtr& upstream : config.upstreams.entries)
    warn_of_absent_attributes(config, *upstream->when, warnings);
  return warnings;
}

}  // namespace sluice::server
