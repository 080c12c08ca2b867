#include "server/log/log.h"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "support/scheduler.h"
#include "support/text.h"
#include "wire/replies.h"

namespace sluice::server {
namespace {

std::atomic<LogFormat> log_format = LogFormat::text;

std::string as_json(std::string_view text) {
  return wire::json_string(detail::is_utf8(text) ? std::string(text) : detail::in_quotes(text));
}

}  // namespace

LogWriter::LogWriter(LogFormat format) {
  log_format = format;
  spdlog::init_thread_pool(4096, 1);
  spdlog::set_default_logger(spdlog::create_async_nb<spdlog::sinks::stderr_sink_mt>("sluice"));
  spdlog::set_pattern(format == LogFormat::json
                          ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})"
                          : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
                      spdlog::pattern_time_type::utc);
}

LogWriter::~LogWriter() {
  // Dropping the pool writes what is waiting. Threads that are still ending may go on logging.
  spdlog::details::registry::instance().set_tp(nullptr);
}

void log(LogLevel level, std::string_view message, LogFields fields) {
  const bool json = log_format == LogFormat::json;
  std::string line = json ? R"("message":)" + as_json(message) : std::string(message);
  for (const auto& [name, value] : fields) {
    line += fmt::format(fmt::runtime(json ? R"(,"{}":{})" : " {}={}"), name, as_json(value));
  }
  constexpr std::array kLevels = {spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  spdlog::log(kLevels.at(static_cast<std::size_t>(level)), line);
}

std::int64_t LogSampler::count() {
  ++count_;
  const std::int64_t now = detail::steady_micros();
  std::int64_t due = next_line_;
  return now >= due && next_line_.compare_exchange_strong(due, now + 1'000'000) ? count_.exchange(0)
                                                                                : 0;
}

}  // namespace sluice::server
