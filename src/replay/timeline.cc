#include "replay/timeline.h"

#include <array>

namespace sluice::replay {
namespace {

/// No weeks, since they cannot be summed into months.
constexpr auto kBinWidths = std::to_array<TimeStep>({{.unit = TimeStep::Unit::second},
                                                     {.unit = TimeStep::Unit::minute},
                                                     {.unit = TimeStep::Unit::hour},
                                                     {.unit = TimeStep::Unit::day},
                                                     {.unit = TimeStep::Unit::month}});

/// A chart's step is at most 30 of a unit, so this many bins are too many steps of that unit.
constexpr std::int64_t kMostBins = 32 * Timeline::kMostSteps;

}  // namespace

void Timeline::add(detail::Micros time, Tally tally) {
  if (std::ssize(bins_) > kMostBins) bins_ = by(kBinWidths.at(++widenings_));
  if (bins_.empty() || time >= bins_.back().period.end)
    bins_.push_back({.period = kBinWidths.at(widenings_).period_at(time, zone_)});
  bins_.back().tally += tally;
}

std::vector<Timeline::Bin> Timeline::by(TimeStep step) const {
  std::vector<Bin> wider;
  for (const Bin& bin : bins_) {
    // Not the start, which is too early where the clocks change by half an hour.
    const detail::Micros time = bin.period.end - 1;
    if (wider.empty() || time >= wider.back().period.end)
      wider.push_back({.period = step.period_at(time, zone_)});
    wider.back().tally += bin.tally;
  }
  return wider;
}

}  // namespace sluice::replay
