#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

namespace sluice::server {

/// Appends lines to a file from a thread of its own, so that a slow disk holds up no call.
/// Thread-safe.
class UsageLog {
 public:
  /// Told how many lines will never be written. It is called on any thread.
  using OnDropped = std::function<void(std::size_t lines)>;

  /// Throws ConfigError.
  UsageLog(const std::string& path, OnDropped on_dropped);
  UsageLog(const UsageLog&) = delete;
  UsageLog& operator=(const UsageLog&) = delete;
  /// Waits a few seconds at most for the last lines to be written.
  ~UsageLog();

  /// The line is dropped if 16 MiB are already waiting.
  void add(std::string_view line);
  /// Later lines go to the file that has the path by then.
  void reopen();

 private:
  class Writer;

  /// Shared with the thread, which a stalled disk can keep from ever ending.
  std::shared_ptr<Writer> writer_;
  std::thread thread_;
};

}  // namespace sluice::server
