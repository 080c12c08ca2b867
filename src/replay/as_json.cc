#include <boost/json.hpp>

#include "replay/report.h"
#include "replay/times.h"
#include "rules/keys.h"
#include "rules/names.h"

namespace sluice::replay {
namespace {

namespace json = boost::json;

json::object figures_json(const RuleFigures& figures) {
  json::object out{{"algorithm", name_of(figures.algorithm)},
                   {"admitted", figures.tally.admitted},
                   {"denied", figures.tally.denied},
                   {"worst_burst", nullptr}};
  if (const Burst& burst = figures.worst_burst; burst.cost > 0) {
    out["worst_burst"] = json::object{{"key", detail::readable_values(burst.key)},
                                      {"cost", burst.cost},
                                      {"start", time_text(burst.start)},
                                      {"end", time_text(burst.end)}};
  }
  json::array& keys = out["most_denied"].emplace_array();
  for (const auto& [key, denials] : figures.denied_keys.top(kKeysShown))
    keys.emplace_back(json::object{{"key", detail::readable_values(key)}, {"denials", denials}});
  return out;
}

json::object rule_json(const RuleReport& rule, const Goal& goal) {
  json::object out{{"name", rule.name}, {"shadow", rule.shadow}, {"matched", rule.figures.matched}};
  for (const auto& field : figures_json(rule.figures)) out[field.key()] = field.value();
  json::array members;
  for (const MemberFigures& member : rule.figures.members) {
    members.emplace_back(json::object{
        {"member", member.name ? json::value(detail::readable_values(*member.name)) : nullptr},
        {"admitted", member.tally.admitted},
        {"denied", member.tally.denied},
        {"admitted_cost", member.admitted_cost}});
  }
  if (!members.empty()) out["members"] = std::move(members);
  json::array comparison;
  for (const RuleFigures& other : rule.comparison) comparison.emplace_back(figures_json(other));
  if (!comparison.empty()) out["comparison"] = std::move(comparison);
  if (const auto& found = rule.suggestion) {
    json::object suggestion{{"limit", found->limit},
                            {"denied", found->denied},
                            {"total", found->total},
                            {"of", goal.of_keys ? "keys" : "requests"},
                            {"yaml", rule.suggested_yaml}};
    if (found->burst) suggestion["burst"] = *found->burst;
    out["suggestion"] = std::move(suggestion);
  }
  return out;
}

}  // namespace

std::string as_json(const Report& report) {
  json::array rules;
  for (const RuleReport& rule : report.rules) rules.emplace_back(rule_json(rule, report.goal));
  return serialize(json::object{{"admitted", report.all.admitted},
                                {"denied", report.all.denied},
                                {"unreadable_lines", report.unreadable_lines},
                                {"rules", std::move(rules)},
                                {"notes", json::value_from(report.notes)}}) +
         "\n";
}

}  // namespace sluice::replay
