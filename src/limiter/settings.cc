#include "limiter/settings.h"

#include "sluice/error.h"
#include "sluice/limiter.h"
#include "support/access.h"

namespace sluice {

using detail::edit;
using std::chrono::milliseconds;

detail::LimiterSettings detail::checked(const LimiterSettings& settings) {
  const auto check_span = [](milliseconds span, const std::string& field) {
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

LimiterOptions::LimiterOptions() : impl_(std::make_shared<detail::LimiterSettings>()) {}

LimiterOptions& LimiterOptions::max_waiters(std::size_t value) {
  edit(impl_).max_waiters = value;
  return *this;
}
LimiterOptions& LimiterOptions::id_lifetime(milliseconds value) {
  edit(impl_).id_lifetime = value;
  return *this;
}
LimiterOptions& LimiterOptions::ticket_lifetime(milliseconds value) {
  edit(impl_).ticket_lifetime = value;
  return *this;
}
LimiterOptions& LimiterOptions::local_share(double value) {
  edit(impl_).local_share = value;
  return *this;
}
LimiterOptions& LimiterOptions::allow_on_failure(milliseconds span, std::int64_t requests) {
  detail::LimiterSettings& settings = edit(impl_);
  settings.allow_for = span;
  settings.allow_count = requests;
  return *this;
}

}  // namespace sluice
