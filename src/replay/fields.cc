#include "replay/fields.h"

#include <algorithm>

#include "rules/rule_set.h"
#include "rules/scalars.h"
#include "support/access.h"
#include "wire/requests.h"

namespace sluice::replay {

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
  for (const std::string& name : used)
    add({name, "attributes." + name}, {.use = attribute, .name = name});
  if (used.contains("ip"))
    add({"remote_addr", "client_ip", "remote_ip", "ip_address"}, {.use = attribute, .name = "ip"});
  if (used.contains("user")) add({"remote_user"}, {.use = attribute, .name = "user"});
  if (used.contains("method")) add({"request_method"}, {.use = attribute, .name = "method"});
  const bool needs_target = std::ranges::any_of(used, [this](const std::string& name) {
    return derivation_.target_attributes.contains(name);
  });
  if (needs_target) add({"path", "uri", "request_uri", "url"}, {.use = attribute, .name = "path"});
  if (needs_target || used.contains("method")) add({"request"}, {.use = request_line});
}

Fields::Field Fields::find(std::string_view heading) const {
  const auto found = fields_.find(detail::as_keyword(heading));
  return found == fields_.end() ? Field() : found->second;
}

void Fields::set(const Field& field, std::string_view value, Attributes& attributes,
                 Cost& cost) const {
  if (value.empty()) return;
  if (field.use == Field::Use::attribute) derivation_.set(attributes, field.name, value);
  if (const std::size_t space =
          field.use == Field::Use::request_line ? value.find(' ') : std::string_view::npos;
      space != std::string_view::npos) {
    derivation_.set(attributes, "method", value.substr(0, space));
    derivation_.set(attributes, "path",
                    value.substr(space + 1, value.find(' ', space + 1) - space - 1));
  }
  if (field.use != Field::Use::cost) return;
  try {
    cost.set(field.name, detail::parse_amount(value));
  } catch (const std::invalid_argument& error) {
    throw wire::BadRequest("cost", "cost." + field.name + ": " + error.what());
  }
}

}  // namespace sluice::replay
