#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "server/app/file_watch.h"
#include "server/monitor/monitor.h"

namespace sluice::server {

/// Keeps one flag's files in force as they change. A bad file changes nothing, and is reported.
class Reloader {
 public:
  /// `load` throws if the files are bad.
  Reloader(std::string flag, FileWatch watch, std::function<void()> load, Monitor& monitor)
      : flag_(std::move(flag)),
        watch_(std::move(watch)),
        load_(std::move(load)),
        monitor_(monitor) {}

  void poll(bool forced);

 private:
  std::string flag_;
  FileWatch watch_;
  std::function<void()> load_;
  Monitor& monitor_;
  std::string error_;
  std::chrono::steady_clock::time_point next_retry_;
};

}  // namespace sluice::server
