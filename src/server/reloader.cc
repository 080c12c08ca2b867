#include "server/reloader.h"

#include "server/log.h"
#include "support/text.h"

namespace sluice::server {

void Reloader::poll(bool forced) {
  if (!watch_.settled_change() && !forced) return;
  watch_.mark_read();
  try {
    load_();
    monitor_.on_reload(flag_, "");
    log(LogLevel::info, "reloaded " + flag_);
  } catch (const std::exception& error) {
    monitor_.on_reload(
        flag_, detail::is_utf8(error.what()) ? error.what() : detail::in_quotes(error.what()));
    log(LogLevel::error, flag_ + " is refused, and the earlier one stays in force",
        {{"cause", error.what()}});
  }
}

}  // namespace sluice::server
