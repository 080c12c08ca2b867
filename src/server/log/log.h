#pragma once

#include <atomic>
#include <chrono>
#include <initializer_list>
#include <string_view>

#include "sluice/store.h"

namespace sluice::server {

enum class LogFormat : std::uint8_t { text, json };

using LogFields = std::initializer_list<std::pair<std::string_view, std::string_view>>;

/// While one lives, lines go to standard error from a thread of their own, so that a slow reader
/// holds up no request. Past 4,096 waiting lines, the oldest are dropped.
class LogWriter {
 public:
  explicit LogWriter(LogFormat format);
  ~LogWriter();
};

void log(LogLevel level, std::string_view message, LogFields fields = {});

/// While one lives, this thread's lines wait until less than `share` of the queue is taken, so that
/// a long run of them is written whole. Nobody waits for a log that has stood still for a second.
class PatientLogging {
 public:
  explicit PatientLogging(double share);
  PatientLogging(const PatientLogging&) = delete;
  PatientLogging& operator=(const PatientLogging&) = delete;
  ~PatientLogging();
};

/// How many lines have been dropped.
std::size_t lost_log_lines();
/// Logs how many were dropped since it last did, once the log moves again. For one thread.
void report_lost_log_lines();

/// Keeps something that can happen on every request to one line in each period. Thread-safe.
class LogSampler {
 public:
  LogSampler() = default;
  explicit LogSampler(std::chrono::microseconds period) : period_(period) {}

  /// If a line is due, how many times the thing has happened since the last one; otherwise 0.
  std::int64_t count();

 private:
  std::chrono::microseconds period_ = std::chrono::seconds(1);
  std::atomic<std::int64_t> next_line_ = 0;
  std::atomic<std::int64_t> count_ = 0;
};

}  // namespace sluice::server
