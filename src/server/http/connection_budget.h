#pragma once

#include <atomic>
#include <cstddef>

namespace sluice::server {

/// Divides the process's file descriptors among its listeners, so that none of them, nor Redis or a
/// reload, runs out. Each listener is sure of a part, and the rest goes to whichever asks first.
class ConnectionBudget {
 public:
  struct Demand {
    /// For each HTTP listener.
    std::size_t max_connections = 0;
    std::size_t threads = 1;
    bool proxy = false;
    bool grpc = false;
  };

  /// One listener's part. Thread-safe.
  class Share {
   public:
    Share(const ConnectionBudget& budget, std::size_t descriptors_each)
        : budget_(budget), descriptors_each_(descriptors_each) {}

    [[nodiscard]] bool has_room() const;
    /// How many connections it can have while the other listeners are quiet.
    [[nodiscard]] std::size_t most() const { return most_; }
    /// How many more it may hold for a moment, only to refuse their requests.
    [[nodiscard]] std::size_t most_refused() const { return budget_.most_refused_; }

    /// The listener keeps this current.
    std::atomic<std::size_t> open = 0;

   private:
    friend ConnectionBudget;
    [[nodiscard]] std::size_t descriptors_held() const;

    const ConnectionBudget& budget_;
    std::size_t descriptors_each_;
    std::size_t assured_ = 0;
    std::size_t most_ = 0;
  };

  /// Raises the soft limit on open files to the hard one. Throws ConfigError if that is too low.
  explicit ConnectionBudget(const Demand& demand);

  [[nodiscard]] std::size_t file_limit() const { return file_limit_; }
  /// For each of the proxy's threads.
  [[nodiscard]] std::size_t idle_upstream_connections() const { return idle_upstream_; }

  Share api{*this, 1};
  /// A client's connection, and the one to the upstream.
  Share proxy{*this, 2};
  Share grpc{*this, 1};

 private:
  [[nodiscard]] std::size_t descriptors_held() const;

  std::size_t file_limit_;
  std::size_t most_refused_ = 0;
  std::size_t idle_upstream_ = 0;
  /// What the shares divide.
  std::size_t descriptors_ = 0;
};

}  // namespace sluice::server
