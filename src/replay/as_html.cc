#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "replay/phrases.h"
#include "replay/timeline_chart.h"
#include "rules/names.h"
#include "wire/assets.h"

namespace sluice::replay {
namespace {

constexpr std::string_view kReportStyle = R"(
h3 { margin: 20px 0 4px; font-size: 15px; }
td.number { min-width: 0; }
th.number { white-space: normal; }
tr > :last-child { padding-right: 0; }
pre { white-space: pre-wrap; overflow-wrap: anywhere; }
.comparison td:first-child { overflow-wrap: normal; }
.comparison th:last-child { width: 30%; }
.comparison svg { width: 100%; height: 8px; }
.legend b { display: inline-block; margin-right: 8px; }
@media (width < 720px) { table { font-size: 13px; } th, td { padding-right: 6px; } }
)";

std::string html(const std::string& text) {
  return absl::StrReplaceAll(text,
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string tally_headings(bool shadow) {
  return fmt::format(R"(<th class="number">Admitted<th class="number">{})", denied_heading(shadow));
}

std::string number_cell(std::int64_t number) {
  return R"(<td class="number">)" + with_commas(number);
}

std::string tally_cells(const Tally& tally) {
  return number_cell(tally.admitted) + number_cell(tally.denied);
}

std::string denied_keys_table(const RuleReport& rule) {
  if (rule.figures.tally.denied == 0) return "";
  const detail::TopKeys& keys = rule.figures.denied_keys;
  const std::vector<detail::TopKeys::Entry> top = keys.top(kKeysShown);
  if (top.empty()) return fmt::format("<p>{}.</p>", kNoKeyStandsOut);
  std::string out = fmt::format(R"(<h3>{}</h3><table><tr><th>Key<th class="number">{}{})",
                                rule.shadow ? "Keys it would deny most" : "Most denied keys",
                                denied_heading(rule.shadow), keys.exact() ? "" : ", at least");
  for (const auto& [key, denials] : top)
    out += fmt::format("<tr><td>{}{}", html(key_text(key)), number_cell(denials));
  return out + "</table>";
}

std::string members_table(const RuleReport& rule) {
  if (rule.figures.members.empty()) return "";
  std::string out = fmt::format(
      R"(<h3>Busiest members</h3><table><tr><th>Member{}<th class="number">Cost admitted)",
      tally_headings(rule.shadow));
  for (const MemberFigures& member : rule.figures.members) {
    out += fmt::format("<tr><td>{}{}{}", html(member_text(member)), tally_cells(member.tally),
                       number_cell(member.admitted_cost));
  }
  return out + "</table>";
}

/// `most` fills the cell. With a `limit`, the part of the bar beyond it has another colour.
std::string burst_bar(detail::Amount burst, std::optional<detail::Amount> limit,
                      detail::Amount most) {
  const auto part = [most](std::string_view colour, detail::Amount from, detail::Amount to) {
    const double scale = 100 / static_cast<double>(most);
    // However small the part is, it stays in sight.
    const double width = std::max(2.0, scale * static_cast<double>(to - from));
    return fmt::format(R"(<rect class="{}" x="{:.1f}%" width="{:.1f}%" height="8"/>)", colour,
                       std::min(scale * static_cast<double>(from), 100 - width), width);
  };
  const detail::Amount within = std::min(burst, limit.value_or(burst));
  return fmt::format(R"(<svg aria-hidden="true">{}{}</svg>)",
                     within > 0 ? part("admitted", 0, within) : "",
                     burst > within ? part("denied", within, burst) : "");
}

std::string comparison_table(const RuleReport& rule) {
  if (rule.comparison.empty()) return "";
  // A burst that an override allows is not over the limit.
  const auto limit = rule.has_other_limits ? std::nullopt : std::optional(rule.quota.limit);
  detail::Amount most = 0;
  for (const RuleFigures& other : rule.comparison) most = std::max(most, other.worst_burst.cost);
  std::string out =
      fmt::format(R"(<h3>Algorithms compared</h3><p class="soft">{}. {}.</p>)"
                  R"(<table class="comparison"><tr><th>Algorithm{}<th class="number">Worst burst)",
                  kComparedAlone, kComparedBuckets, tally_headings(rule.shadow));
  for (const RuleFigures& other : rule.comparison) {
    out += fmt::format(
        "<tr><td>{}{}{}{}{}", name_of(other.algorithm),
        other.algorithm == rule.quota.algorithm ? R"( <span class="soft">(current)</span>)" : "",
        tally_cells(other.tally), number_cell(other.worst_burst.cost),
        burst_bar(other.worst_burst.cost, limit, most));
  }
  out += fmt::format(
      R"(</table><p class="soft legend">A bar shows the worst burst: the most {} that one key got through within one window's length.)",
      html(rule.unit));
  if (limit) {
    out += fmt::format(
        R"( <b class="admitted">■ Within the limit of {}</b> <b class="denied">■ Over it</b>)",
        with_commas(*limit));
  }
  return out + "</p>";
}

std::string suggested_rule(const RuleReport& rule, const Goal& goal) {
  if (!rule.suggestion) return "";
  return fmt::format("<h3>Suggested limit</h3><p>{}.</p><pre>{}</pre>",
                     suggestion_text(*rule.suggestion, goal), html(rule.suggested_yaml));
}

std::string rule_section(const RuleReport& rule, const Report& report) {
  std::string out = fmt::format(R"(<section><h2>{}</h2><p class="soft">{}</p>)", html(rule.name),
                                html(limit_text(rule)));
  if (rule.figures.matched == 0) return out + "<p>No request matches this rule.</p></section>\n";
  out += fmt::format("<p>{}.</p><p>Worst burst let through: {}.</p>", outcome_text(rule),
                     html(burst_text(rule, report.zone)));
  return out + timeline_chart(rule, report) + denied_keys_table(rule) + members_table(rule) +
         comparison_table(rule) + suggested_rule(rule, report.goal) + "</section>\n";
}

}  // namespace

std::string as_html(const Report& report) {
  std::string out = fmt::format(
      R"(<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">)"
      "<title>Sluice replay</title><style>{}{}{}</style>\n<h1>Sluice replay</h1><p>{}.</p>\n",
      assets::by_path().at("/page.css"), kReportStyle, timeline_chart_style(), trace_text(report));
  for (const std::string& note : report.notes)
    out += fmt::format("<p class=\"denied\">Note: {}</p>\n", html(note));
  for (const RuleReport& rule : report.rules) out += rule_section(rule, report);
  return out + "</html>\n";
}

}  // namespace sluice::replay
