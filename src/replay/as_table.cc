#include <fmt/format.h>

#include "replay/phrases.h"
#include "rules/names.h"

namespace sluice::replay {
namespace {

constexpr std::string_view kDetailRow = "{:>10} {:>10} {:>12}  {}\n";

std::string detail_headings(const RuleReport& rule, std::string_view figure,
                            std::string_view name) {
  return fmt::format(kDetailRow, "admitted", rule.shadow ? "would deny" : "denied", figure, name);
}

std::string denied_key_lines(const RuleReport& rule) {
  if (rule.figures.tally.denied == 0) return "";
  const detail::TopKeys& keys = rule.figures.denied_keys;
  const std::vector<detail::TopKeys::Entry> top = keys.top(kKeysShown);
  if (top.empty()) return fmt::format("  {}\n", kNoKeyStandsOut);
  std::string out =
      fmt::format("  {}{}:\n", rule.shadow ? "keys it would deny most" : "most denied keys",
                  keys.exact() ? "" : " (at least)");
  for (const auto& [key, denials] : top) out += fmt::format("{:>10}  {}\n", denials, key_text(key));
  return out;
}

std::string rule_details(const RuleReport& rule, const Report& report) {
  std::string out =
      fmt::format("\n{}: {}\n  {}\n  worst burst let through: {}\n{}", rule.name, limit_text(rule),
                  outcome_text(rule), burst_text(rule, report.zone), denied_key_lines(rule));
  if (!rule.figures.members.empty()) out += "\n" + detail_headings(rule, "cost", "member");
  for (const MemberFigures& member : rule.figures.members)
    out += fmt::format(kDetailRow, member.tally.admitted, member.tally.denied, member.admitted_cost,
                       member_text(member));
  if (!rule.comparison.empty())
    out += fmt::format("\n  {}.\n  {}.\n{}", kComparedAlone, kComparedBuckets,
                       detail_headings(rule, "worst burst", "algorithm"));
  for (const RuleFigures& other : rule.comparison)
    out += fmt::format(kDetailRow, other.tally.admitted, other.tally.denied, other.worst_burst.cost,
                       name_of(other.algorithm));
  if (rule.suggestion)
    out += fmt::format("\n  # Suggested limit\n  # {}\n{}",
                       suggestion_text(*rule.suggestion, report.goal), rule.suggested_yaml);
  return out;
}

}  // namespace

std::string as_table(const Report& report) {
  constexpr std::string_view kRow = "{:>10} {:>10}  {}\n";
  std::string out = trace_text(report) + "\n\n" + fmt::format(kRow, "admitted", "denied", "rule");
  for (const RuleReport& rule : report.rules)
    out += fmt::format(kRow, rule.figures.tally.admitted, rule.figures.tally.denied,
                       rule.shadow ? rule.name + " (shadow: would deny)" : rule.name);
  out += fmt::format(kRow, report.all.admitted, report.all.denied, "(all requests)");
  for (const RuleReport& rule : report.rules) {
    if (rule.figures.matched > 0) out += rule_details(rule, report);
  }
  if (!report.notes.empty()) out += '\n';
  for (const std::string& note : report.notes) out += fmt::format("Note: {}\n", note);
  return out;
}

}  // namespace sluice::replay
