#include "tests/support/steady_load.h"

#include "tests/support/process.h"

namespace sluice::test {

SteadyLoad::SteadyLoad(Limiter limiter, std::chrono::microseconds interval,
                       std::function<Attributes(std::size_t)> request)
    : limiter_(std::move(limiter)),
      samples_(static_cast<std::size_t>(std::chrono::minutes(1) / interval)) {
  thread_ =
      std::jthread([this, interval, request = std::move(request)](const std::stop_token& stop) {
        for (auto next = Clock::now(); sent_ < samples_.size() && !stop.stop_requested(); ++sent_) {
          std::this_thread::sleep_until(next += interval);
          Sample& sample = samples_[sent_];
          sample.asked = Clock::now();
          limiter_.acquire_async(request(sent_), [this, &sample](const Decision& decision) {
            sample.answered = Clock::now();
            ++sample.answers;
            sample.allowed = decision.allowed();
            sample.degraded = decision.degraded();
            exact_in_a_row_ = decision.degraded() ? 0 : exact_in_a_row_ + 1;
            ++answered_;
          });
        }
      });
}

bool SteadyLoad::await_exact(std::size_t count) {
  const std::size_t before = answered_;
  return eventually([&] { return answered_ >= before + count && exact_in_a_row_ >= count; });
}

const std::vector<SteadyLoad::Sample>& SteadyLoad::finish() {
  thread_ = {};
  eventually([this] { return answered_ >= sent_; });
  samples_.resize(sent_);
  return samples_;
}

}  // namespace sluice::test
