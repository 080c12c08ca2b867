#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace sluice::server {

/// Notices changes to files by looking, which also follows a link that is swapped.
class FileWatch {
 public:
  using Files = std::function<std::vector<std::filesystem::path>()>;

  explicit FileWatch(Files files) : files_(std::move(files)) { mark_read(); }

  /// Whether they have changed since they were read, but not since the last look: a file that is
  /// still being written must not be read.
  bool settled_change();
  [[nodiscard]] bool is_as_read() const { return seen_ == read_; }
  /// Call this before reading them.
  void mark_read() { read_ = seen_ = signature(); }

 private:
  [[nodiscard]] std::string signature() const;

  Files files_;
  std::string read_;
  std::string seen_;
};

}  // namespace sluice::server
