#include "replay/time_step.h"

#include <array>

namespace sluice::replay {
namespace {

std::int64_t rounded_down(std::int64_t value, std::int64_t multiple) {
  return value - (((value % multiple) + multiple) % multiple);
}

/// The run of `count` hours, days, months or years that holds `time`, counted from `origin`.
template <typename Civil>
detail::Period civil_period(Civil origin, int count, absl::Time time, absl::TimeZone zone) {
  const Civil start = origin + rounded_down(Civil(zone.At(time).cs) - origin, count);
  absl::Time end = absl::FromCivil(start + count, zone);
  // The clocks went back across the end, so it comes a second time.
  if (end <= time) end = zone.At(start + count).post;
  return {.start = absl::ToUnixMicros(absl::FromCivil(start, zone)),
          .end = absl::ToUnixMicros(end)};
}

}  // namespace

detail::Micros TimeStep::usual_length() const {
  constexpr auto kSeconds =
      std::to_array<std::int64_t>({1, 60, 3600, 86'400, 604'800, 2'629'800, 31'557'600});
  return count * kSeconds.at(static_cast<std::size_t>(unit)) * detail::kSecond;
}

detail::Period TimeStep::period_at(detail::Micros time, absl::TimeZone zone) const {
  const absl::Time instant = absl::FromUnixMicros(time);
  // These go by the offset, so that an hour that comes twice is two steps.
  if (const detail::Micros length = usual_length(); length <= 3600 * detail::kSecond) {
    const detail::Micros offset = zone.At(instant).offset * detail::kSecond;
    const detail::Micros start = rounded_down(time + offset, length) - offset;
    return {.start = start, .end = start + length};
  }
  constexpr absl::CivilDay kMonday(2001, 1, 1);
  switch (unit) {
    case Unit::year:
      return civil_period(absl::CivilYear(2000), count, instant, zone);
    case Unit::month:
      return civil_period(absl::CivilMonth(kMonday), count, instant, zone);
    case Unit::week:
      return civil_period(kMonday, 7 * count, instant, zone);
    case Unit::day:
      return civil_period(kMonday, count, instant, zone);
    default:
      return civil_period(absl::CivilHour(kMonday), count, instant, zone);
  }
}

}  // namespace sluice::replay
