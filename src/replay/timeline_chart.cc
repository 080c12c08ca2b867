#include "replay/timeline_chart.h"

#include <array>

#include "replay/phrases.h"

namespace sluice::replay {
namespace {

using StepUnit = TimeStep::Unit;

/// The round lengths in one unit, and how to write a time at which one starts.
struct ChartScale {
  StepUnit unit;
  const char* name;
  /// Unused places are 0.
  std::array<int, 6> bar_counts;
  std::array<int, 6> tick_counts;
  const char* label;
  /// Goes under the label, whenever it changes.
  const char* context;
};

// clang-format off
constexpr auto kChartScales = std::to_array<ChartScale>({
    {StepUnit::second, "second", {1, 2, 5, 10, 15, 30}, {1, 2, 5, 10, 15, 30}, "%H:%M:%S", "%e %b"},
    {StepUnit::minute, "minute", {1, 2, 5, 10, 15, 30}, {1, 2, 5, 10, 15, 30}, "%H:%M",    "%e %b"},
    {StepUnit::hour,   "hour",   {1, 2, 3, 6, 12},      {1, 2, 3, 6, 12},      "%H:%M",    "%e %b"},
    {StepUnit::day,    "day",    {1},                   {1, 2, 4},             "%e %b",    "%Y"},
    {StepUnit::week,   "week",   {1},                   {1, 2},                "%e %b",    "%Y"},
    {StepUnit::month,  "month",  {1, 3},                {1, 2, 3, 6},          "%b",       "%Y"},
    {StepUnit::year,   "year",   {1, 2},                {1, 2, 5, 10, 20, 50}, "%Y",       ""}});
// clang-format on

const ChartScale& scale_of(TimeStep step) {
  return kChartScales.at(static_cast<std::size_t>(step.unit));
}

/// The shortest round step of which `most` cover the span.
TimeStep step_covering(detail::Micros span, std::int64_t most,
                       std::array<int, 6> ChartScale::* counts) {
  for (const ChartScale& scale : kChartScales) {
    for (const int count : scale.*counts) {
      const TimeStep step{.count = count, .unit = scale.unit};
      if (count > 0 && most * step.usual_length() >= span) return step;
    }
  }
  return {.count = 50, .unit = StepUnit::year};
}

/// Positions across are percentages and heights are pixels, so text keeps its size on any screen.
class TimelineChart {
 public:
  TimelineChart(const RuleReport& rule, const Report& report)
      : zone_(report.zone),
        step_(step_covering(report.last_time - report.first_time, Timeline::kMostSteps,
                            &ChartScale::bar_counts)),
        span_{.start = step_.period_at(report.first_time, zone_).start,
              .end = step_.period_at(report.last_time, zone_).end},
        bars_(rule.timeline.by(step_)),
        shadow_(rule.shadow) {}

  [[nodiscard]] std::string html() const {
    return fmt::format(
        R"(<figure class="timeline">{}{}{}{}<figcaption class="soft">Each bar is {}. Times are in {}.{}</figcaption></figure>)",
        row("Admitted", "admitted", &Tally::admitted, 90),
        row(denied_heading(shadow_), "denied", &Tally::denied, 50), axis("wide", 9),
        axis("narrow", 4), count_of(step_.count, scale_of(step_).name), zone_.name(),
        highest(&Tally::denied) > 0 ? " Each row has its own scale." : "");
  }

 private:
  static constexpr double kLowestBar = 2;

  [[nodiscard]] double across(detail::Micros time) const {
    return 100 * static_cast<double>(time - span_.start) /
           static_cast<double>(span_.end - span_.start);
  }

  [[nodiscard]] std::int64_t highest(std::int64_t Tally::* count) const {
    std::int64_t most = 0;
    for (const Timeline::Bin& bar : bars_) most = std::max(most, bar.tally.*count);
    return most;
  }

  /// Admissions and denials get a row each, since a few denials would vanish on a shared scale.
  [[nodiscard]] std::string row(std::string_view heading, std::string_view colour,
                                std::int64_t Tally::* count, int height) const {
    const std::int64_t most = highest(count);
    if (most == 0)
      return fmt::format(R"(<p class="soft"><b class="{}">{}</b>: none</p>)", colour, heading);
    std::string out =
        fmt::format(R"(<p class="soft"><b class="{0}">{1}</b>: the highest bar is {2}</p>)"
                    R"(<svg class="bars {0}" role="img" aria-label="{1} over time" height="{3}">)",
                    colour, heading, count_of(most, "request"), height);
    for (const auto& [period, tally] : bars_) {
      if (tally.*count == 0) continue;
      const double top = std::max(
          kLowestBar, height * static_cast<double>(tally.*count) / static_cast<double>(most));
      const double width = across(period.end) - across(period.start);
      out += fmt::format(
          R"(<rect x="{:.2f}%" width="{:.2f}%" y="{:.1f}" height="{:.1f}"><title>{} from {}</title></rect>)",
          across(period.start), width - std::min(0.15 * width, 0.5), height - top, top,
          count_of(tally.*count, "request"), local_time_text(period.start, zone_));
    }
    return out + "</svg>";
  }

  [[nodiscard]] std::string written(const char* format, detail::Micros time) const {
    return absl::FormatTime(format, absl::FromUnixMicros(time), zone_);
  }

  [[nodiscard]] std::string axis(std::string_view screen, std::int64_t most_steps) const {
    const TimeStep step =
        step_covering(span_.end - span_.start, most_steps, &ChartScale::tick_counts);
    const ChartScale& scale = scale_of(step);
    // Where the clocks change, a time of day alone could mean two instants.
    const bool with_offsets =
        step.unit < StepUnit::day && written("%z", span_.start) != written("%z", span_.end);
    std::string out = fmt::format(R"(<svg class="axis {}" height="{}"><line x2="100%"/>)", screen,
                                  with_offsets ? 52 : 38);
    std::string last_context;
    for (detail::Micros time = step.period_at(span_.start - 1, zone_).end; time <= span_.end;
         time = step.period_at(time, zone_).end) {
      const double x = across(time);
      const auto next_line = [x](const std::string& text) {
        return fmt::format(R"(<tspan x="{:.2f}%" dy="14"> {}</tspan>)", x, text);
      };
      out +=
          fmt::format(R"(<line x1="{0:.2f}%" x2="{0:.2f}%" y2="5"/><text x="{0:.2f}%" y="18">{1})",
                      x, written(scale.label, time));
      if (with_offsets) out += next_line(written("%Ez", time));
      if (std::string context = written(scale.context, time); context != last_context) {
        out += next_line(context);
        last_context = std::move(context);
      }
      out += "</text>";
    }
    return out + "</svg>";
  }

  absl::TimeZone zone_;
  TimeStep step_;
  detail::Period span_;
  std::vector<Timeline::Bin> bars_;
  bool shadow_;
};

}  // namespace

std::string_view timeline_chart_style() {
  // The margins leave room for half of a label at each end of the axis.
  return R"(
.timeline { margin: 12px 0; }
.timeline p { margin: 8px 0 4px; }
.timeline svg { width: calc(100% - 32px); margin: 0 16px; overflow: visible; }
.bars { box-shadow: 0 1px var(--line); }
.timeline .axis { margin-top: 3px; font-size: 12px; color: var(--soft); text-anchor: middle; }
.axis line { stroke: currentcolor; }
@media (width < 720px) { .axis.wide { display: none; } }
@media (width >= 720px) { .axis.narrow { display: none; } }
)";
}

std::string timeline_chart(const RuleReport& rule, const Report& report) {
  return TimelineChart(rule, report).html();
}

}  // namespace sluice::replay
