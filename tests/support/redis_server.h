#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "store/redis/protocol/resp.h"
#include "tests/support/process.h"
#include "tests/support/socket.h"

namespace sluice::test {

/// A real redis-server, or the program that SLUICE_TEST_REDIS names, on a free loopback port.
class RedisServer {
 public:
  /// With `sentinel_config`, it runs as a sentinel.
  explicit RedisServer(Arguments options = {}, const std::string& sentinel_config = "");

  /// What new servers run.
  static std::string& program();

  /// Again, on the same port. Throws if it does not come up.
  void start();
  void kill();
  void pause() const;
  void resume() const;

  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(port_); }
  [[nodiscard]] std::string url() const { return "redis://" + address(); }

  /// Every string, number and error in the reply, flattened.
  std::vector<std::string> list(const Arguments& command);
  /// The first of those; empty for nil.
  std::string call(const Arguments& command);
  /// A field of INFO everything.
  std::string info(const std::string& field);
  /// Sluice's keys, apart from the list of instances.
  std::vector<std::string> keys();

 private:
  TempFolder folder_;
  int port_ = free_port();
  Arguments line_;
  std::optional<Process> process_;
  std::mutex mutex_;
  Socket socket_;
};

/// Three primaries that share the slots, with `replicas` each.
class RedisCluster {
 public:
  explicit RedisCluster(int replicas = 0, const Arguments& options = {});

  [[nodiscard]] std::string url() const;
  [[nodiscard]] RedisServer& node(std::size_t index) { return *nodes_.at(index); }
  /// Which primary first held the slot. Its replica is three places on.
  [[nodiscard]] static std::size_t first_owner(int slot);

  void begin_move(int slot, std::size_t from, std::size_t to);
  /// Returns whether any key was left to move.
  bool move_one_key(int slot, std::size_t from, std::size_t to);
  void finish_move(int slot, std::size_t from, std::size_t to);

 private:
  std::vector<std::unique_ptr<RedisServer>> nodes_;
};

/// A primary named "main", its replica and one sentinel.
struct RedisWithSentinel {
  explicit RedisWithSentinel(const Arguments& primary_options = {});
  [[nodiscard]] std::string url() const {
    return "redis+sentinel://" + sentinel->address() + "/main";
  }

  RedisServer primary;
  RedisServer replica;
  std::unique_ptr<RedisServer> sentinel;
};

/// Waits until the primary's replica has all that was written.
void await_replication(RedisServer& primary, RedisServer& replica);

}  // namespace sluice::test
