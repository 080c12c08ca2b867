// Five agents share a model API under three limits: requests, calls in flight and tokens.
// Give a Redis URL to share them between processes.
#include <sluice/sluice.h>

#include <algorithm>
#include <atomic>
#include <iostream>
#include <mutex>
#include <thread>
#include <vector>

using namespace std::chrono_literals;
using sluice::Rule;

namespace {

constexpr std::int64_t kBudget = 50'000;
constexpr std::int64_t kEstimate = 2'500;

/// Stands in for the model API, which tells the true number of tokens only afterwards.
class Model {
 public:
  std::int64_t complete() {
    count(1);
    std::this_thread::sleep_for(10ms);
    count(-1);
    tokens_used += 500;
    return 500;
  }

  std::atomic<std::int64_t> tokens_used = 0;
  int most_in_flight = 0;

 private:
  void count(int change) {
    const std::scoped_lock lock(mutex_);
    in_flight_ += change;
    most_in_flight = std::max(most_in_flight, in_flight_);
  }

  std::mutex mutex_;
  int in_flight_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  const sluice::Limiter limiter(
      argc > 1 ? sluice::Store::redis(argv[1]) : sluice::Store::memory(),
      {Rule::sliding_log("requests", 60, 1min).key({"tenant"}),
       Rule::concurrency("calls", 3).key({"tenant"}),
       Rule::sliding_window("tokens", kBudget, 1h).key({"tenant"}).unit("tokens")});
  const sluice::Attributes tenant = {{"tenant", "acme"}};
  Model model;
  std::atomic<std::int64_t> estimated = 0;

  const auto agent = [&] {
    for (int step = 0; step < 9; ++step) {
      // One call to start: it takes a request, a slot and the estimate, or none of them.
      sluice::Decision decision =
          limiter.acquire(tenant, {{"tokens", kEstimate}}, sluice::AcquireOptions().max_wait(10s));
      if (!decision.allowed()) {
        std::cout << "gave up: " + std::string(to_string(decision.reason())) + '\n';
        return;
      }
      estimated += kEstimate;
      const std::int64_t used = model.complete();
      // One call to finish. Had the model thrown, dropping the decision would free the slot.
      decision.ticket().settle({{"tokens", used}});
    }
  };
  {
    std::vector<std::jthread> agents(5);
    for (std::jthread& thread : agents) thread = std::jthread(agent);
  }

  std::cout << "estimated " << estimated << ", used " << model.tokens_used << ", charged "
            << kBudget - limiter.peek(tenant).limits()[2].remaining() << "; at most "
            << model.most_in_flight << " calls in flight\n";
}
