#pragma once

#include <memory>

#include "support/scheduler.h"
#include "tests/simulation/scenario.h"
#include "tests/support/redis_server.h"

namespace sluice::simulation {

/// The store, the clock and the faults under which a scenario is played.
class World {
 public:
  virtual ~World() = default;

  /// The store as one instance reaches it. An instance beyond the scenario's meets no fault.
  virtual Store connect(std::size_t instance) = 0;
  /// The store for blocking calls. It meets no simulated fault.
  virtual Store connect_operator() = 0;
  /// Starts the time that the scenario's faults are counted from.
  virtual void begin() = 0;
  /// Microseconds since the Unix epoch, on the store's clock. For any thread.
  [[nodiscard]] virtual Micros now() const = 0;
  /// Runs the agenda, and whatever else is due, for this long.
  virtual void pass(Micros span) = 0;
  /// The store's timeout.
  [[nodiscard]] virtual Micros timeout() const = 0;
  /// Whether the clock moves only in `pass`, so that times can be checked.
  [[nodiscard]] virtual bool is_simulated() const = 0;
  /// At most how many of an instance's calls to the store failed between these times.
  [[nodiscard]] virtual Amount failures(std::size_t instance, Micros from, Micros until) const = 0;

  /// What the callers will do. Its actions run inside `pass`, on that thread.
  const std::shared_ptr<detail::ManualScheduler> agenda =
      std::make_shared<detail::ManualScheduler>();
};

/// A store in memory behind simulated links, on a manual clock.
std::unique_ptr<World> simulated_world(const Scenario& scenario);

/// Real servers, which it empties first, on the real clock. The scenario's faults become cut
/// connections, pauses and forgotten scripts.
std::unique_ptr<World> real_world(const Scenario& scenario, std::string url,
                                  std::vector<test::RedisServer*> nodes);

}  // namespace sluice::simulation
