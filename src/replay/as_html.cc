#include <absl/strings/str_replace.h>

#include "replay/phrases.h"
#include "wire/assets.h"

namespace sluice::replay {
namespace {

std::string html(const std::string& text) {
  return absl::StrReplaceAll(text,
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

double scaled(std::int64_t value, std::int64_t most, double size) {
  return size * static_cast<double>(value) / static_cast<double>(std::max<std::int64_t>(1, most));
}

std::string timeline_chart(const Timeline& timeline) {
  if (timeline.bins.empty()) return "";
  std::int64_t most = 0;
  for (const Tally& bin : timeline.bins) most = std::max(most, bin.admitted + bin.denied);
  std::string out = fmt::format(
      R"(<p class="soft">Requests <b class="admitted">admitted</b> and <b class="denied">denied</b> in each {}, up to {}</p>)"
      R"(<svg role="img" aria-label="Requests over time" width="100%" height="150" viewBox="0 0 {} 100" preserveAspectRatio="none">)",
      span_text(timeline.width), most, timeline.bins.size());
  detail::Micros time = timeline.start;
  for (int x = 0; const Tally& bin : timeline.bins) {
    const double admitted = scaled(bin.admitted, most, 100);
    const double denied = scaled(bin.denied, most, 100);
    out += fmt::format(
        R"(<g><title>{0}: {1} admitted, {2} denied</title><rect class="admitted" x="{3}" width="0.85" y="{4:.1f}" height="{5:.1f}"/>)"
        R"(<rect class="denied" x="{3}" width="0.85" y="{6:.1f}" height="{7:.1f}"/></g>)",
        time_text(time), bin.admitted, bin.denied, x++, 100 - admitted, admitted,
        100 - admitted - denied, denied);
    time += timeline.width;
  }
  return out + fmt::format(R"(</svg><p class="soft">{}<span style="float:right">{}</span></p>)",
                           time_text(timeline.start), time_text(time));
}

std::string comparison_chart(const RuleReport& rule) {
  if (rule.comparison.empty()) return "";
  std::int64_t most = 0;
  for (const RuleFigures& other : rule.comparison) most = std::max(most, other.worst_burst.cost);
  std::string out =
      R"(<br><table><tr><th>Algorithm<th class="number">Admitted<th class="number">Denied<th class="number">Worst burst<th>)";
  for (const RuleFigures& other : rule.comparison) {
    const detail::Amount burst = other.worst_burst.cost;
    out += fmt::format(
        R"(<tr><td>{}<td class="number">{}<td class="number">{}<td class="number">{})"
        R"(<td><svg width="300" height="14" aria-hidden="true"><rect class="{}" width="{:.0f}" height="14"/></svg>)",
        name_of(other.algorithm), other.tally.admitted, other.tally.denied, burst,
        burst > rule.quota.limit ? "denied" : "admitted", scaled(burst, most, 300));
  }
  return out + "</table>";
}

std::string members_table(const RuleFigures& figures) {
  if (figures.members.empty()) return "";
  std::string out =
      R"(<br><table><tr><th>Member<th class="number">Admitted<th class="number">Denied<th class="number">Cost admitted)";
  for (const MemberFigures& member : figures.members) {
    out +=
        fmt::format(R"(<tr><td>{}<td class="number">{}<td class="number">{}<td class="number">{})",
                    html(member_text(member)), member.tally.admitted, member.tally.denied,
                    member.admitted_cost);
  }
  return out + "</table>";
}

std::string rule_section(const RuleReport& rule, const Goal& goal) {
  const RuleFigures& figures = rule.figures;
  std::string out = fmt::format(R"(<section><h2>{}</h2><p class="soft">{}</p>)", html(rule.name),
                                html(limit_text(rule)));
  if (figures.matched == 0) return out + "<p>No request matches this rule.</p></section>\n";
  out += fmt::format("<p>{} admitted, {} denied ({}). Worst burst let through: {}.</p>",
                     figures.tally.admitted, figures.tally.denied,
                     percent(figures.tally.denied, figures.matched), html(burst_text(rule)));
  out += timeline_chart(figures.timeline);
  if (figures.tally.denied > 0) {
    out += fmt::format(R"(<table><tr><th>Most denied keys<th class="number">Denials{})",
                       figures.denied_keys.exact() ? "" : ", at least");
    for (const auto& [key, denials] : figures.denied_keys.top(kKeysShown))
      out += fmt::format(R"(<tr><td>{}<td class="number">{})", html(key_text(key)), denials);
    out += "</table>";
  }
  out += members_table(figures) + comparison_chart(rule);
  if (rule.suggestion)
    out += fmt::format("<br><p>{}:</p><pre>{}</pre>", suggestion_text(*rule.suggestion, goal),
                       html(rule.suggested_yaml));
  return out + "</section>\n";
}

}  // namespace

std::string as_html(const Report& report) {
  std::string out = fmt::format(
      R"(<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">)"
      "<title>Sluice replay</title><style>{}</style>\n<h1>Sluice replay</h1><p>{}.</p>\n",
      assets::by_path().at("/page.css"), trace_text(report));
  for (const std::string& note : report.notes)
    out += fmt::format("<p class=\"denied\">Note: {}</p>\n", html(note));
  for (const RuleReport& rule : report.rules) out += rule_section(rule, report.goal);
  return out + "</html>\n";
}

}  // namespace sluice::replay
