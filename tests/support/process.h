#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace sluice::test {

using Arguments = std::vector<std::string>;

/// Whether the condition came true within the time.
bool eventually(const std::function<bool()>& condition,
                std::chrono::milliseconds patience = std::chrono::seconds(20));

std::string read_file(const std::filesystem::path& file);

class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  [[nodiscard]] std::string path(const std::string& name = "") const { return folder_ / name; }
  /// Returns the file's path.
  // NOLINTNEXTLINE(modernize-use-nodiscard): some callers know the path
  std::string write(const std::string& name, const std::string& content) const;

 private:
  std::filesystem::path folder_;
};

/// A child process, killed when this object or the parent ends.
class Process {
 public:
  /// `environment` holds NAME=value pairs to add.
  explicit Process(const Arguments& arguments, const Arguments& environment = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void signal(int number) const;
  bool running();
  /// The exit status, or 128 plus the signal. Throws if it does not end within two minutes.
  int wait();
  [[nodiscard]] std::string out() const { return read_file(folder_.path("out")); }
  [[nodiscard]] std::string errors() const { return read_file(folder_.path("errors")); }
  [[nodiscard]] pid_t id() const { return id_; }

 private:
  TempFolder folder_;
  pid_t id_ = 0;
  int status_ = -1;
};

}  // namespace sluice::test
