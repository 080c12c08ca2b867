// Three requests a minute for each user. Give a Redis URL to share the limit between processes.
#include <sluice/sluice.h>

#include <iostream>

using namespace std::chrono_literals;

int main(int argc, char** argv) {
  const sluice::Limiter limiter(argc > 1 ? sluice::Store::redis(argv[1]) : sluice::Store::memory(),
                                {sluice::Rule::token_bucket("api", 3, 1min).key({"user"})});

  for (int request = 1; request <= 4; ++request) {
    if (auto decision = limiter.acquire({{"user", "42"}}); decision.allowed()) {
      std::cout << request << ": allowed, " << decision.limits()[0].remaining() << " left\n";
    } else {
      std::cout << request << ": denied, retry in " << decision.retry_after() / 1ms << " ms\n";
    }
  }
}
