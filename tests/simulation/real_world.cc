#include <map>
#include <thread>

#include "store/backend.h"
#include "support/access.h"
#include "tests/simulation/world.h"
#include "tests/support/forwarding_backend.h"
#include "tests/support/timed_store.h"

namespace sluice::simulation {
namespace {

Micros time_of_day() {
  return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now())
      .time_since_epoch()
      .count();
}

/// The real client, with a note of when its calls failed.
class WatchedLink final : public test::ForwardingBackend {
 public:
  using ForwardingBackend::ForwardingBackend;

  void submit(detail::OperationPtr operation, Micros deadline, detail::Completion done) override {
    ForwardingBackend::submit(
        std::move(operation), deadline,
        [log = log_, done = std::move(done)](detail::Result&& result) mutable {
          if (result.status >= detail::Status::queued) {
            const std::scoped_lock lock(log->mutex);
            log->failed_at.push_back(time_of_day());
          }
          done(std::move(result));
        });
  }
  [[nodiscard]] std::uint64_t recoveries() const override { return inner().recoveries(); }
  [[nodiscard]] detail::Upkeep* upkeep() const override { return inner().upkeep(); }
  void log(LogLevel level, std::string_view message) const override { inner().log(level, message); }

  [[nodiscard]] Amount failures(Micros from, Micros until) const {
    const std::scoped_lock lock(log_->mutex);
    return std::ranges::count_if(log_->failed_at,
                                 [&](Micros time) { return from <= time && time <= until; });
  }

 private:
  struct Log {
    std::mutex mutex;
    std::vector<Micros> failed_at;
  };

  std::shared_ptr<Log> log_ = std::make_shared<Log>();
};

class RealWorld final : public World {
 public:
  RealWorld(const Scenario& scenario, std::string url, std::vector<test::RedisServer*> nodes)
      : scenario_(scenario), url_(std::move(url)), nodes_(std::move(nodes)) {
    for (test::RedisServer* node : nodes_) node->call({"FLUSHALL"});
  }

  Store connect(std::size_t instance) override {
    RedisOptions options = test::patient();
    if (instance < scenario_.instances)
      options.timeout(std::chrono::milliseconds(timeout() / kMillisecond));
    const auto link = std::make_shared<WatchedLink>(Store::redis(url_, options));
    links_.emplace(instance, link);
    return detail::Access::make<Store>(std::shared_ptr<detail::Backend>(link));
  }
  Store connect_operator() override { return Store::redis(url_, test::patient()); }
  void begin() override {
    for (const Fault& fault : scenario_.faults)
      agenda->at(now() + fault.from, [this, &fault] { inflict(fault); });
  }
  [[nodiscard]] Micros now() const override { return time_of_day(); }

  void pass(Micros span) override {
    for (const Micros end = now() + span; now() < end || !all_are_connected();) {
      agenda->move_to(now());
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    agenda->move_to(now());
  }

  [[nodiscard]] Micros timeout() const override { return 2 * kSecond; }
  [[nodiscard]] bool is_simulated() const override { return false; }
  [[nodiscard]] Amount failures(std::size_t instance, Micros from, Micros until) const override {
    return links_.find(instance)->second->failures(from, until);
  }

 private:
  [[nodiscard]] bool all_are_connected() const {
    return std::ranges::all_of(links_, [](const auto& link) { return link.second->ready(); });
  }

  void inflict(const Fault& fault) const {
    test::RedisServer& node = *nodes_.at(fault.node % nodes_.size());
    if (fault.kind <= Fault::Kind::loses_replies) {
      node.call({"CLIENT", "KILL", "TYPE", "normal"});
    } else if (fault.kind <= Fault::Kind::delays_replies) {
      node.call({"CLIENT", "PAUSE", "40"});
    } else {
      node.call({"SCRIPT", "FLUSH"});
    }
  }

  const Scenario& scenario_;
  std::string url_;
  std::vector<test::RedisServer*> nodes_;
  std::multimap<std::size_t, std::shared_ptr<WatchedLink>> links_;
};

}  // namespace

std::unique_ptr<World> real_world(const Scenario& scenario, std::string url,
                                  std::vector<test::RedisServer*> nodes) {
  return std::make_unique<RealWorld>(scenario, std::move(url), std::move(nodes));
}

}  // namespace sluice::simulation
