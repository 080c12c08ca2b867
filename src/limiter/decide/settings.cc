#include "limiter/decide/settings.h"

#include "sluice/error.h"

namespace sluice::detail {

LimiterSettings checked(const LimiterSettings& settings) {
  const auto check_span = [](std::chrono::milliseconds span, const std::string& field) {
    if (span.count() < 1 || span > std::chrono::days(366)) {
      throw ConfigError(field, field + " must be from 1ms to 366d");
    }
  };
  check_span(settings.id_lifetime, "id_lifetime");
  check_span(settings.ticket_lifetime, "ticket_lifetime");
  check_span(settings.allow_for, "allow_on_failure");
  if (settings.allow_count < 0) {
    throw ConfigError("allow_on_failure", "allow_on_failure must not have a negative count");
  }
  const double share = settings.local_share.value_or(1);
  if (share > 0 && share <= 1) return settings;
  throw ConfigError("local_share", "local_share must be above 0 and at most 1");
}

}  // namespace sluice::detail
