#include "limiter/decide/settings.h"
#include "sluice/limiter.h"
#include "support/access.h"

namespace sluice {

using detail::edit;
using std::chrono::milliseconds;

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
