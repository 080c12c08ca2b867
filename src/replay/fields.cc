#include "replay/fields.h"

#include <algorithm>

#include "rules/scalars.h"
#include "rules/spec.h"
#include "support/access.h"
#include "wire/requests.h"

namespace sluice::replay {
namespace {

std::set<std::string> attributes_of(const detail::RuleSpec& rule) {
  std::set<std::string> names(rule.key.begin(), rule.key.end());
  for (const detail::ConditionSpec& condition : rule.base.when) names.insert(condition.attribute);
  for (const detail::OverrideSpec& numbers : rule.overrides) {
    for (const detail::ConditionSpec& condition : numbers.when) names.insert(condition.attribute);
  }
  return names;
}

}  // namespace

Fields::Fields(const std::vector<Rule>& rules, Derivation derivation)
    : derivation_(std::move(derivation)) {
  using enum Field::Use;
  const auto add = [this](std::initializer_list<std::string> headings, const Field& field) {
    for (const std::string& heading : headings) fields_.emplace(detail::as_keyword(heading), field);
  };
  add({"time", "timestamp", "@timestamp", "ts", "date", "datetime", "date_time", "time_iso8601",
       "time_local", "msec"},
      {.use = time});
  add({"cost"}, {.use = cost, .name = "requests"});
  std::set<std::string> used;
  for (const Rule& rule : rules) {
    const detail::RuleSpec& spec = *detail::Access::impl(rule);
    add({spec.unit, "cost." + spec.unit}, {.use = cost, .name = spec.unit});
    used.merge(attributes_of(spec));
  }
  // A rule's own name for a field outranks the usual meaning of that name.
  for (const std::string& name : used) {
    if (name != "ip" && name != "path") add({name}, {.use = attribute, .name = name});
    add({"attributes." + name}, {.use = attribute, .name = name});
  }
  if (used.contains("ip"))
    add({"ip", "remote_addr", "client_ip", "remote_ip", "ip_address"}, {.use = address});
  if (used.contains("method")) add({"request_method"}, {.use = attribute, .name = "method"});
  if (std::ranges::any_of(used, [this](const std::string& name) {
        return derivation_.target_attributes.contains(name);
      })) {
    add({"path", "uri", "request_uri", "url"}, {.use = target});
  }
}

Fields::Field Fields::find(std::string_view heading) const {
  const auto found = fields_.find(detail::as_keyword(heading));
  return found == fields_.end() ? Field() : found->second;
}

void Fields::set(const Field& field, std::string_view value, Attributes& attributes,
                 Cost& cost) const {
  if (value.empty()) return;
  if (field.use == Field::Use::attribute) attributes.set(field.name, value);
  if (field.use == Field::Use::address) derivation_.from_address(value, attributes);
  if (field.use == Field::Use::target) derivation_.from_target(value, attributes);
  if (field.use != Field::Use::cost) return;
  try {
    cost.set(field.name, detail::parse_amount(value));
  } catch (const std::invalid_argument& error) {
    throw wire::BadRequest("cost", "cost." + field.name + ": " + error.what());
  }
}

}  // namespace sluice::replay
