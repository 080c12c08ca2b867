#include "server/app/reloader.h"

#include "server/log/log.h"
#include "support/text.h"

namespace sluice::server {

void Reloader::poll(bool forced) {
  const bool asked = watch_.settled_change() || forced;
  // What is wrong may be a file that only the refused one names, and that comes later.
  const auto now = std::chrono::steady_clock::now();
  if (!asked && (error_.empty() || now < next_retry_ || !watch_.is_as_read())) return;
  next_retry_ = now + std::chrono::seconds(2);
  watch_.mark_read();
  const std::string earlier = std::exchange(error_, "");
  try {
    load_();
  } catch (const std::exception& error) {
    error_ = detail::is_utf8(error.what()) ? error.what() : detail::in_quotes(error.what());
    if (!asked && error_ == earlier) return;
  }
  // First, so that whoever reads the log line finds the metrics up to date.
  monitor_.on_reload(flag_, error_);
  if (error_.empty()) {
    log(LogLevel::info, "reloaded " + flag_);
  } else {
    log(LogLevel::error, flag_ + " is refused, and the earlier one stays in force",
        {{"cause", error_}});
  }
}

}  // namespace sluice::server
