#pragma once

#include <atomic>
#include <memory>

#include "sluice/store.h"
#include "store/backend.h"
#include "support/access.h"

namespace sluice::test {

/// Counts the calls that limiters make to another store.
class CountedStore {
 public:
  explicit CountedStore(const Store& inner)
      : backend_(std::make_shared<Counting>(detail::Access::impl(inner))) {}

  [[nodiscard]] Store store() const {
    return detail::Access::make<Store>(std::shared_ptr<detail::Backend>(backend_));
  }
  [[nodiscard]] std::int64_t calls() const { return backend_->calls; }

 private:
  struct Counting final : detail::Backend {
    explicit Counting(std::shared_ptr<Backend> backend) : inner(std::move(backend)) {}

    void submit(detail::OperationPtr operation, detail::Micros deadline,
                detail::Completion done) override {
      ++calls;
      inner->submit(std::move(operation), deadline, std::move(done));
    }
    [[nodiscard]] const std::shared_ptr<detail::Scheduler>& scheduler() const override {
      return inner->scheduler();
    }
    [[nodiscard]] detail::Micros timeout() const override { return inner->timeout(); }
    [[nodiscard]] std::int64_t instances() const override { return inner->instances(); }

    [[nodiscard]] const detail::Amendments& amendments() const override {
      return inner->amendments();
    }
    std::shared_ptr<Backend> inner;
    std::atomic<std::int64_t> calls = 0;
  };

  std::shared_ptr<Counting> backend_;
};

}  // namespace sluice::test
