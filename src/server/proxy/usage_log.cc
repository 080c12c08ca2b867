#include "server/proxy/usage_log.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <system_error>

#include "server/log/log.h"
#include "sluice/error.h"

namespace sluice::server {
namespace {

/// Opening for reading too keeps a named pipe from blocking until it has a reader.
int open_for_appending(const std::string& path) {
  return open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0640);
}

std::string last_error() { return std::generic_category().message(errno); }

std::size_t lines_in(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count(text, '\n'));
}

}  // namespace

class UsageLog::Writer {
 public:
  Writer(std::string path, OnDropped on_dropped)
      : path_(std::move(path)),
        on_dropped_(std::move(on_dropped)),
        file_(open_for_appending(path_)) {
    if (file_ < 0) {
      throw ConfigError("--usage-log",
                        fmt::format("--usage-log: cannot open {}: {}", path_, last_error()));
    }
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() { close(file_); }

  void add(std::string_view line) {
    constexpr std::size_t kMostWaiting = std::size_t{16} << 20;
    std::unique_lock lock(mutex_);
    if (waiting_.size() + line.size() > kMostWaiting) {
      lock.unlock();
      drop(1, "the file takes them too slowly");
      return;
    }
    waiting_ += line;
    ++unwritten_lines_;
    changed_.notify_all();
  }

  void ask_to_reopen() {
    const std::scoped_lock lock(mutex_);
    wants_reopening_ = true;
    changed_.notify_all();
  }

  /// Returns whether `run` is about to return.
  bool finish(std::chrono::seconds patience) {
    std::unique_lock lock(mutex_);
    finishing_ = true;
    changed_.notify_all();
    if (changed_.wait_for(lock, patience, [this] { return finished_; })) return true;
    log(LogLevel::error,
        fmt::format("up to {} lines of the usage log are lost, because the file did not take them "
                    "in time",
                    unwritten_lines_));
    return false;
  }

  void run() {
    std::unique_lock lock(mutex_);
    while (!finishing_ || !waiting_.empty()) {
      changed_.wait(lock, [this] { return finishing_ || wants_reopening_ || !waiting_.empty(); });
      const std::string lines = std::exchange(waiting_, {});
      const bool reopens = std::exchange(wants_reopening_, false);
      lock.unlock();
      if (reopens) reopen();
      write_all(lines);
      // Gathers lines, so that busy calls need not each wake this thread.
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      lock.lock();
      unwritten_lines_ -= lines_in(lines);
    }
    finished_ = true;
    changed_.notify_all();
  }

 private:
  void reopen() {
    const int file = open_for_appending(path_);
    if (file < 0) {
      log(LogLevel::error, "--usage-log cannot be reopened, so lines still go to the old file",
          {{"cause", last_error()}});
      return;
    }
    close(std::exchange(file_, file));
    log(LogLevel::info, "reopened --usage-log");
  }

  void write_all(std::string_view lines) {
    // A line that a full disk cut short must not spoil the next one.
    if (is_mid_line_ && !lines.empty() && write(file_, "\n", 1) == 1) is_mid_line_ = false;
    while (!lines.empty()) {
      const ssize_t written = write(file_, lines.data(), lines.size());
      if (written <= 0) {
        const std::string cause = last_error();
        drop(lines_in(lines), cause);
        return;
      }
      is_mid_line_ = lines[static_cast<std::size_t>(written) - 1] != '\n';
      lines.remove_prefix(static_cast<std::size_t>(written));
    }
  }

  void drop(std::size_t lines, std::string_view cause) {
    on_dropped_(lines);
    if (sampler_.count() > 0)
      log(LogLevel::error, "lines of the usage log are being dropped", {{"cause", cause}});
  }

  const std::string path_;
  const OnDropped on_dropped_;
  LogSampler sampler_;

  // For the thread that writes.
  int file_;
  bool is_mid_line_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string waiting_;
  std::size_t unwritten_lines_ = 0;
  bool wants_reopening_ = false;
  bool finishing_ = false;
  bool finished_ = false;
};

UsageLog::UsageLog(const std::string& path, OnDropped on_dropped)
    : writer_(std::make_shared<Writer>(path, std::move(on_dropped))),
      thread_([writer = writer_] { writer->run(); }) {}

UsageLog::~UsageLog() {
  writer_->finish(std::chrono::seconds(3)) ? thread_.join() : thread_.detach();
}

void UsageLog::add(std::string_view line) { writer_->add(line); }

void UsageLog::reopen() { writer_->ask_to_reopen(); }

}  // namespace sluice::server
