#include "server/log/log.h"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <thread>

#include "algorithms/arithmetic.h"
#include "support/scheduler.h"
#include "support/text.h"
#include "support/thread.h"
#include "wire/replies.h"

namespace sluice::server {
namespace {

std::atomic<LogFormat> log_format = LogFormat::text;

constexpr std::size_t kQueuedLines = 4096;
/// 0 on a thread that must not wait.
thread_local std::size_t waits_from_lines = 0;
std::atomic<bool> log_stands_still = false;

std::size_t queued_lines() {
  const auto queue = spdlog::thread_pool();
  return queue ? queue->queue_size() : 0;
}

void await_room() {
  // A caller that runs Redis's event loop for a while has that role meanwhile.
  if (waits_from_lines == 0 || detail::this_thread_role() == detail::ThreadRole::events) return;
  const detail::Micros end = detail::steady_micros() + detail::kSecond;
  while (queued_lines() >= waits_from_lines) {
    if (detail::steady_micros() > end) log_stands_still = true;
    if (log_stands_still) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  log_stands_still = false;
}

std::string as_json(std::string_view text) {
  return wire::json_string(detail::is_utf8(text) ? std::string(text) : detail::in_quotes(text));
}

}  // namespace

LogWriter::LogWriter(LogFormat format) {
  log_format = format;
  spdlog::init_thread_pool(kQueuedLines, 1);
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
  await_room();
  spdlog::log(kLevels.at(static_cast<std::size_t>(level)), line);
}

PatientLogging::PatientLogging(double share) {
  waits_from_lines = static_cast<std::size_t>(share * kQueuedLines);
}

PatientLogging::~PatientLogging() { waits_from_lines = 0; }

std::size_t lost_log_lines() {
  const auto queue = spdlog::thread_pool();
  return queue ? queue->overrun_counter() : 0;
}

void report_lost_log_lines() {
  static std::size_t reported = 0;
  const std::size_t lost = lost_log_lines();
  if (lost <= reported || queued_lines() > kQueuedLines / 2) return;
  log(LogLevel::warning, fmt::format("{} lines were dropped, because the log was not read in time",
                                     lost - std::exchange(reported, lost)));
}

std::int64_t LogSampler::count() {
  ++count_;
  const std::int64_t now = detail::steady_micros();
  std::int64_t due = next_line_;
  return now >= due && next_line_.compare_exchange_strong(due, now + period_.count())
             ? count_.exchange(0)
             : 0;
}

}  // namespace sluice::server
