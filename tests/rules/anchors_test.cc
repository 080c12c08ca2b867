#include <absl/time/time.h>
#include <gmock/gmock.h>

#include "algorithms/calendar.h"

namespace sluice::test {
namespace {

/// The period around a time, in UTC; or "refused".
std::string period_of(const std::string& zone, std::uint8_t months, const std::string& anchor,
                      absl::CivilSecond time) {
  detail::Calendar calendar{.unit = detail::Calendar::Unit::month,
                            .months = months,
                            .zone = detail::find_time_zone(zone)};
  const std::optional<std::int64_t> read = calendar.zone->read_anchor(anchor);
  if (!read) return "refused";
  calendar.anchor = *read;
  const absl::TimeZone utc = absl::UTCTimeZone();
  const auto text = [&](detail::Micros micros) {
    return absl::FormatTime("%F %R", absl::FromUnixMicros(micros), utc);
  };
  const detail::Period period = calendar.period_at(absl::ToUnixMicros(absl::FromCivil(time, utc)));
  return text(period.start) + " to " + text(period.end);
}

TEST(Anchors, RunBothWaysAndKeepTheirDay) {
  EXPECT_EQ(period_of("UTC", 1, "2026-01-31", absl::CivilDay(2028, 3, 1)),
            "2028-02-29 00:00 to 2028-03-31 00:00");
  EXPECT_EQ(period_of("UTC", 3, "2026-08-31T09:30", absl::CivilDay(2025, 11, 30)),
            "2025-08-31 09:30 to 2025-11-30 09:30");
  EXPECT_EQ(period_of("UTC", 5, "2199-12-15", absl::CivilDay(2199, 6, 1)),
            "2199-02-15 00:00 to 2199-07-15 00:00");
  EXPECT_EQ(period_of("UTC", 12, "2024-02-29", absl::CivilDay(2027, 2, 28)),
            "2027-02-28 00:00 to 2028-02-29 00:00");
  EXPECT_EQ(period_of("UTC", 3, "1970-01-01", absl::CivilDay(2026, 5, 5)),
            "2026-04-01 00:00 to 2026-07-01 00:00");
}

TEST(Anchors, FollowTheZonesClocks) {
  const std::string paris = "Europe/Paris";
  // 02:30 is skipped on 29 March, and comes twice on 25 October.
  EXPECT_EQ(period_of(paris, 1, "2026-01-29T02:30", absl::CivilDay(2026, 4, 1)),
            "2026-03-29 01:00 to 2026-04-29 00:30");
  EXPECT_EQ(period_of(paris, 1, "2026-01-25T02:30", absl::CivilMinute(2026, 10, 25, 1, 10)),
            "2026-10-25 00:30 to 2026-11-25 01:30");
  EXPECT_EQ(period_of(paris, 1, "2026-01-31T23:30:00Z", absl::CivilDay(2026, 7, 10)),
            "2026-06-30 22:30 to 2026-07-31 22:30");
}

TEST(Anchors, AreReadAsSystemsWriteThem) {
  const detail::TimeZone& tokyo = *detail::find_time_zone("Asia/Tokyo");
  for (const char* text :
       {"2026-01-31T09:00", "2026-01-31 09:00:00", "2026-01-31T09:00:00.999999999",
        "2026-01-31T00:00Z", "2026-01-31t00:00:00.000z", "2026-01-30T18:30:00-05:30",
        "2026-01-31 01:00:00+01", "2026-01-31T01:00:00,5+0100", "1769817600"}) {
    EXPECT_EQ(tokyo.read_anchor(text), 1'769'817'600 + (9 * 3600)) << text;
  }
  EXPECT_EQ(tokyo.read_anchor("999999999"), 999'999'999 + (9 * 3600));
  for (const char* text : {"",
                           "2026-02-30",
                           "2025-02-29",
                           "2026-13-01",
                           "2026-00-10",
                           "2026-01-00",
                           "20260131",
                           "2026-1-31",
                           "31/01/2026",
                           "infinite-future",
                           "1969-12-31",
                           "2200-01-01",
                           "9999999999",
                           "1769817600000",
                           "-1769817600",
                           "2026-01-31T24:00",
                           "2026-01-31T10:60",
                           "2026-01-31T10",
                           "2026-01-31Z",
                           "2026-01-31T10:00+25:00",
                           "2026-01-31\n",
                           "2026-01"}) {
    EXPECT_EQ(tokyo.read_anchor(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace sluice::test
