// A separate process for tests that need several.
//   sluice_worker URL RULES flood COUNT   sends COUNT requests at once; prints how many passed
//   sluice_worker URL RULES hold          takes a ticket, prints "held" and sleeps
//   sluice_worker URL RULES agent SEED    makes 250 model calls; prints "start end tokens" for each
#include <sluice/sluice.h>

#include <atomic>
#include <iostream>
#include <latch>
#include <random>
#include <thread>

namespace {

using namespace std::chrono_literals;
using sluice::Decision;
using sluice::Limiter;

void flood(const Limiter& limiter, int count) {
  static std::atomic<int> passed = 0;
  static std::latch answered(count);
  for (int i = 0; i < count; ++i) {
    limiter.acquire_async({}, {}, sluice::AcquireOptions().hold(false),
                          [](const Decision& decision) {
                            passed += decision.allowed() && !decision.degraded() ? 1 : 0;
                            answered.count_down();
                          });
  }
  answered.wait();
  std::cout << passed << '\n';
}

void hold(const Limiter& limiter) {
  const Decision decision = limiter.acquire({});
  std::cout << (decision.allowed() ? "held" : "denied") << std::flush;
  std::this_thread::sleep_for(60s);
}

std::int64_t steady_nanos() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

std::string call_model(const Limiter& limiter, const std::string& id, std::mt19937& random) {
  const auto up_to = [&](std::uint32_t most) { return static_cast<std::int64_t>(random() % most); };
  const sluice::Cost estimate = {{"tokens", up_to(4000)}};
  const auto acquire = [&] {
    return limiter.acquire({}, estimate, sluice::AcquireOptions().id(id).max_wait(60s))
        .ticket()
        .detach();
  };
  const std::string ticket = acquire();
  if (ticket.empty() || (up_to(4) == 0 && acquire() != ticket)) std::abort();

  const std::int64_t start = steady_nanos();
  std::this_thread::sleep_for(std::chrono::microseconds(up_to(2000)));
  const bool success = up_to(5) != 0;
  const std::int64_t used = success ? up_to(5000) : 0;
  const std::int64_t end = steady_nanos();
  for (auto times = 1 + up_to(2); times > 0; --times) {
    std::ignore = limiter.settle(ticket, {{"tokens", used}}, success);
  }
  return std::to_string(start) + ' ' + std::to_string(end) + ' ' + std::to_string(used) + '\n';
}

void agent(const Limiter& limiter, const std::string& seed) {
  std::vector<std::string> reports(5);
  std::vector<std::jthread> threads;
  threads.reserve(reports.size());
  for (std::size_t number = 0; number < reports.size(); ++number) {
    threads.emplace_back([&, number] {
      std::mt19937 random((std::stoul(seed) * 10) + number);
      for (int call = 0; call < 50; ++call) {
        const std::string id = seed + '/' + std::to_string(number) + '/' + std::to_string(call);
        reports[number] += call_model(limiter, id, random);
      }
    });
  }
  threads.clear();
  for (const std::string& report : reports) std::cout << report;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const Limiter limiter(sluice::Store::redis(words.at(0), sluice::RedisOptions().timeout(20s)),
                        sluice::parse_rules(words.at(1)));
  if (words.at(2) == "flood") flood(limiter, std::stoi(words.at(3)));
  if (words.at(2) == "hold") hold(limiter);
  if (words.at(2) == "agent") agent(limiter, words.at(3));
}
