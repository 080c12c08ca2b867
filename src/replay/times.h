#pragma once

#include <absl/time/time.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "algorithms/arithmetic.h"

namespace sluice::replay {

struct TimeSettings {
  /// For times that have no offset, and for the times in a report.
  std::optional<absl::TimeZone> zone;
  /// As for strptime, or the unit of a number: "s", "ms", "us" or "ns". Empty for the usual forms.
  std::string format;
};

/// Reads the times of one trace. Throws wire::BadRequest.
class TimeReader {
 public:
  explicit TimeReader(TimeSettings settings) : settings_(std::move(settings)) {}

  /// With `lenient`, a time without an offset or a zone is taken as UTC, and otherwise refused.
  detail::Micros read(std::string_view text, bool lenient, std::int64_t line);
  /// What was assumed so far.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  [[nodiscard]] std::optional<absl::Time> parse(const std::string& text, const std::string& format,
                                                bool has_offset) const;
  void watch_for_small_numbers(std::string_view text, std::int64_t line);
  absl::Time read_described(const std::string& text, std::int64_t line);
  absl::Time read_usual(const std::string& text, bool lenient, std::int64_t line);
  /// Leaves `last_form_` at the one that fits.
  std::optional<absl::Time> try_forms(const std::string& text);

  TimeSettings settings_;
  /// The first line whose time was taken as UTC.
  std::int64_t assumed_utc_line_ = 0;
  /// The first time above 0, for as long as all are small whole numbers.
  std::string small_number_;
  std::int64_t small_number_line_ = 0;
  bool only_small_numbers_ = true;
  /// Neighbouring lines mostly share their time, and nearly always its form.
  std::string last_text_;
  detail::Micros last_time_ = -1;
  std::size_t last_form_ = 0;
};

/// RFC 3339, in UTC.
std::string time_text(detail::Micros time);

}  // namespace sluice::replay
