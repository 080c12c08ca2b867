#pragma once

#include <functional>

#include "store/backend.h"

namespace sluice::detail {

/// What the upkeep of a remote store needs of the store's client. `reachable` and the two that send
/// are for the client's own thread, and the rest for any.
class Channel {
 public:
  virtual ~Channel() = default;

  [[nodiscard]] virtual Micros now() const = 0;
  /// The time on the store's own clock, as well as it is known.
  [[nodiscard]] virtual Micros store_time() const = 0;
  [[nodiscard]] virtual Micros timeout() const = 0;
  /// For a call that nobody waits for, and that must get through a link too slow for decisions.
  [[nodiscard]] Micros patient_deadline() const { return now() + (20 * timeout()); }
  /// Runs the action on the client's thread.
  virtual void after(Micros delay, std::function<void()> action) = 0;
  virtual void log(LogLevel level, std::string_view message) const = 0;

  /// Whether the server that has this key is connected, and no reply from it is overdue.
  [[nodiscard]] virtual bool reachable(std::string_view key) const = 0;
  /// As Backend::submit, but the result is not shown to Upkeep::on_answer.
  virtual void send(OperationPtr operation, Micros deadline, Completion done) = 0;
  /// The same, ahead of the calls that are waiting, and even if the server is busy or silent.
  virtual void send_at_once(OperationPtr operation, Micros deadline, Completion done) = 0;
};

}  // namespace sluice::detail
