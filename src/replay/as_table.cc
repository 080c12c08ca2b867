#include "replay/phrases.h"

namespace sluice::replay {
namespace {

std::string rule_details(const RuleReport& rule, const Goal& goal) {
  std::string out = fmt::format("\n{}: {}\n  worst burst let through: {}\n", rule.name,
                                limit_text(rule), burst_text(rule));
  const detail::TopKeys& keys = rule.figures.denied_keys;
  if (rule.figures.tally.denied > 0)
    out += fmt::format("  most denied keys{}:\n", keys.exact() ? "" : " (at least)");
  for (const auto& [key, denials] : keys.top(kKeysShown))
    out += fmt::format("{:>10}  {}\n", denials, key_text(key));
  constexpr std::string_view kRow = "{:>10} {:>10} {:>12}  {}\n";
  if (!rule.figures.members.empty())
    out += "\n" + fmt::format(kRow, "admitted", "denied", "cost", "member");
  for (const MemberFigures& member : rule.figures.members)
    out += fmt::format(kRow, member.tally.admitted, member.tally.denied, member.admitted_cost,
                       member_text(member));
  if (!rule.comparison.empty())
    out += "\n" + fmt::format(kRow, "admitted", "denied", "worst burst", "algorithm");
  for (const RuleFigures& other : rule.comparison)
    out += fmt::format(kRow, other.tally.admitted, other.tally.denied, other.worst_burst.cost,
                       name_of(other.algorithm));
  if (rule.suggestion)
    out +=
        fmt::format("\n  # {}\n{}", suggestion_text(*rule.suggestion, goal), rule.suggested_yaml);
  return out;
}

}  // namespace

std::string as_table(const Report& report) {
  constexpr std::string_view kRow = "{:>10} {:>10}  {}\n";
  std::string out = trace_text(report) + "\n\n" + fmt::format(kRow, "admitted", "denied", "rule");
  for (const RuleReport& rule : report.rules)
    out += fmt::format(kRow, rule.figures.tally.admitted, rule.figures.tally.denied, rule.name);
  out += fmt::format(kRow, report.all.admitted, report.all.denied, "(all requests)");
  for (const RuleReport& rule : report.rules) {
    if (rule.figures.matched > 0) out += rule_details(rule, report.goal);
  }
  if (!report.notes.empty()) out += '\n';
  for (const std::string& note : report.notes) out += fmt::format("Note: {}\n", note);
  return out;
}

}  // namespace sluice::replay
