#pragma once

#include <absl/time/time.h>

#include <optional>
#include <string>
#include <string_view>

#include "algorithms/arithmetic.h"

namespace sluice::replay {

struct TimeSettings {
  /// For times that have no offset.
  std::optional<absl::TimeZone> zone;
  /// As for strptime, or "ms" for epoch milliseconds. Empty for the usual forms.
  std::string format;
};

/// Reads the times of one trace. Throws wire::BadRequest.
class TimeReader {
 public:
  explicit TimeReader(TimeSettings settings) : settings_(std::move(settings)) {}

  /// With `lenient`, a time without an offset or a zone is taken as UTC, and otherwise refused.
  detail::Micros read(std::string_view text, bool lenient);
  [[nodiscard]] bool assumed_utc() const { return assumed_utc_; }

 private:
  [[nodiscard]] std::optional<absl::Time> parse(const std::string& text, const std::string& format,
                                                bool has_offset) const;

  TimeSettings settings_;
  bool assumed_utc_ = false;
  /// Neighbouring lines mostly share their time, and nearly always its form.
  std::string last_text_;
  detail::Micros last_time_ = -1;
  std::size_t last_form_ = 0;
};

/// RFC 3339, in UTC.
std::string time_text(detail::Micros time);

}  // namespace sluice::replay
