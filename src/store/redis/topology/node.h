#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "store/redis/protocol/batch.h"
#include "store/redis/topology/site.h"

namespace sluice::detail {

/// One Redis primary: its connection, its pipeline of batches and its circuit breaker.
///
/// While the breaker is open, calls fail at once and the node reconnects in the background. It
/// closes when the script runs on a new connection.
class Node {
 public:
  struct Hooks {
    /// The node began to serve, or failed to. Also called for each further failure.
    std::function<void()> on_change;
    /// Offered each call of a batch that Redis refused whole. Returns whether it takes the call.
    std::function<bool(const CallPtr&, std::string_view error, const Node& from)> on_refusal;
  };

  Node(const Site& site, Address address, Hooks hooks);

  /// The call leaves at the end of this turn of the loop, or when the calls before it return.
  void enqueue(CallPtr call);
  /// Keeps the calls that were not sent.
  void move_to(Address address);

  [[nodiscard]] const Address& address() const { return address_; }
  /// Set while the breaker is open.
  [[nodiscard]] const std::optional<Trouble>& trouble() const { return trouble_; }
  [[nodiscard]] bool busy() const {
    return !in_flight_.empty() || !waiting_.empty() || !returned_.empty();
  }
  /// Whether the first attempt to connect has ended.
  [[nodiscard]] bool tried() const { return tried_; }

 private:
  enum class Engine : std::uint8_t { module, script_to_send, script_loaded };

  void connect();
  void probe(bool module);
  std::string command_for(const Batch& batch);
  void check_eviction_policy(Reply info);
  void on_probe(Reply reply);
  void on_trouble(const Trouble& trouble);
  void disconnect(std::string_view why);
  void open_breaker(Trouble trouble);

  void send_soon();
  void send_batches();
  void send(Batch batch);
  void on_reply(Reply reply, bool module);
  void on_refusal(const Batch& batch, std::string_view error, bool module);
  void note_time(Micros redis_now);

  const Site& site_;
  Address address_;
  Hooks hooks_;
  std::unique_ptr<Connection> connection_;
  Alarm reconnect_;
  // Lets a posted action see whether the node still exists.
  std::shared_ptr<Node*> self_ = std::make_shared<Node*>(this);

  std::optional<Trouble> trouble_;
  bool serving_ = false;
  bool tried_ = false;
  Engine engine_ = Engine::script_to_send;
  bool send_posted_ = false;
  bool warned_of_eviction_ = false;
  int failures_ = 0;
  Batch::Clock clock_;

  /// Calls that Redis sent back, which go before the others.
  std::deque<CallPtr> returned_;
  std::deque<CallPtr> waiting_;
  std::deque<Batch> in_flight_;
  std::size_t calls_in_flight_ = 0;
};

}  // namespace sluice::detail
