// Makes plain decisions through the public API alone, so that it builds against any release.
//   sluice_caller STORE CALLERS COUNT
// STORE is a Redis URL or "memory". One caller blocks; more use callbacks. Prints the microseconds
// of this process's CPU for each decision.
#include <sluice/sluice.h>

#include <atomic>
#include <ctime>
#include <iostream>
#include <latch>

namespace {

using namespace std::chrono_literals;

class Load {
 public:
  Load(const sluice::Store& store, std::int64_t count)
      : limiter_(store, {sluice::Rule::token_bucket("r", 1'000'000'000, 24h).key({"user"})}),
        left_(count) {}

  void block() {
    while (left_-- > 0) note(limiter_.acquire(next_user()));
  }

  /// The store must answer on its own thread.
  void call_back(std::latch& finished) {
    if (left_-- <= 0) {
      finished.count_down();
      return;
    }
    limiter_.acquire_async(next_user(), [this, &finished](const sluice::Decision& decision) {
      note(decision);
      call_back(finished);
    });
  }

  [[nodiscard]] bool all_passed() const { return all_passed_; }

 private:
  [[nodiscard]] sluice::Attributes next_user() const {
    return {{"user", std::to_string(left_ % 1000)}};
  }
  void note(const sluice::Decision& decision) {
    if (!decision.allowed() || decision.degraded()) all_passed_ = false;
  }

  sluice::Limiter limiter_;
  std::atomic<std::int64_t> left_;
  std::atomic<bool> all_passed_ = true;
};

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const int callers = std::stoi(words.at(1));
  const int count = std::stoi(words.at(2));
  std::latch finished(callers);
  Load load(words.at(0) == "memory"
                ? sluice::Store::memory()
                : sluice::Store::redis(words.at(0), sluice::RedisOptions().timeout(20s)),
            count);
  const std::clock_t start = std::clock();
  if (callers == 1) {
    load.block();
  } else {
    for (int i = 0; i < callers; ++i) load.call_back(finished);
    finished.wait();
  }
  std::cout << static_cast<double>(std::clock() - start) * 1e6 / CLOCKS_PER_SEC / count << '\n';
  return load.all_passed() ? 0 : 1;
}
