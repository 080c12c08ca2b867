#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>

#include "algorithms/arithmetic.h"
#include "sluice/decision.h"
#include "support/scheduler.h"

namespace sluice::detail {

/// Holds callers without a thread each. Thread-safe.
///
/// Those that were denied stand in a line for the key that denied them. Only the front of a line
/// asks the store again, so a thousand waiters cost it about as much as one. Those that were
/// admitted wait for their turn.
///
/// A fair counter has a line for each member, whose key is the counter's, a space and a name.
class WaitingRoom {
 public:
  class Waiter {
   public:
    /// Its place in any line is fixed now, however long its first answer takes.
    explicit Waiter(WaitingRoom& room) : serial_(++room.last_serial_) {}
    virtual ~Waiter() = default;
    /// Called once per successful wait, with no lock held: ok, cancelled or shutting_down.
    virtual void wake(Reason reason) = 0;

   protected:
    /// How many members of a fair counter it was last told are served first. Set it only while
    /// asking the store.
    int members_ahead_ = 0;

   private:
    friend WaitingRoom;
    enum class State : std::uint8_t { outside, in_line, trying, awaiting_turn, starting };
    State state_ = State::outside;
    bool nudged_ = false;
    std::uint64_t serial_;
    Micros due_ = 0;
    std::string key_;
    Scheduler::Timer timer_;
  };
  using WaiterPtr = std::shared_ptr<Waiter>;

  struct Turn {
    Micros due = 0;
    /// A slow reply can make the turn before this one seem up to `slack` later than it is. To keep
    /// their order this one is then put off, but not beyond `latest`.
    Micros latest = 0;
    Micros slack = 0;
  };

  WaitingRoom(Scheduler& scheduler, std::size_t capacity)
      : scheduler_(scheduler), capacity_(capacity) {}

  // These two return ok if the waiter will be woken, and otherwise why it cannot wait.

  /// Wakes the waiter at `due` or once it is at the front, whichever is later, and by `deadline`
  /// in any case. Woken with ok, it keeps its place until it waits again or leaves.
  Reason wait_in_line(const WaiterPtr& waiter, const std::string& key, Micros due, Micros deadline,
                      const std::stop_token& stop);
  Reason wait_for_turn(const WaiterPtr& waiter, const std::string& key, Turn turn,
                       const std::stop_token& stop);

  void leave_line(Waiter& waiter, bool admitted);
  [[nodiscard]] bool has_turns(const std::string& key);
  /// Whether someone who came before this waiter is asleep in the line. Null is a newcomer.
  [[nodiscard]] bool has_sleeper_before(const std::string& key, const Waiter* waiter);
  [[nodiscard]] std::size_t size();
  [[nodiscard]] std::size_t lines();
  /// Has the front of a line ask again now, because quota came back. Of a fair counter's lines, it
  /// takes the few that are most likely to be served.
  void nudge(const std::string& key);
  /// The same for every line, one after another.
  void nudge_all(Micros interval);
  void cancel(const WaiterPtr& waiter);
  void close();

 private:
  using State = Waiter::State;
  /// In order of arrival.
  using Line = std::map<std::uint64_t, WaiterPtr>;

  static constexpr int kMostAsking = 256;
  static constexpr std::size_t kMostMembersNudged = 8;

  [[nodiscard]] Reason admit(const Waiter& waiter, const std::stop_token& stop) const;
  void set_timer(const WaiterPtr& waiter, Micros due);
  void nudge_front(const Line& line, Micros due);
  void nudge_members(const std::string& key);
  void on_timer(const WaiterPtr& waiter);
  void remove(Waiter& waiter, int followers);

  Scheduler& scheduler_;
  std::size_t capacity_;
  std::mutex mutex_;
  std::map<std::string, Line> lines_;
  std::map<std::string, Line> turns_;
  std::size_t size_ = 0;
  std::atomic<std::uint64_t> last_serial_ = 0;
  bool closed_ = false;
};

}  // namespace sluice::detail
