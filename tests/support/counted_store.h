#pragma once

#include <atomic>
#include <memory>

#include "tests/support/forwarding_backend.h"

namespace sluice::test {

/// Counts the calls that limiters make to another store.
class CountedStore {
 public:
  explicit CountedStore(const Store& inner) : backend_(std::make_shared<Counting>(inner)) {}

  [[nodiscard]] Store store() const {
    return detail::Access::make<Store>(std::shared_ptr<detail::Backend>(backend_));
  }
  [[nodiscard]] std::int64_t calls() const { return backend_->calls; }

 private:
  struct Counting final : ForwardingBackend {
    using ForwardingBackend::ForwardingBackend;
    void submit(detail::OperationPtr operation, detail::Micros deadline,
                detail::Completion done) override {
      ++calls;
      ForwardingBackend::submit(std::move(operation), deadline, std::move(done));
    }

    std::atomic<std::int64_t> calls = 0;
  };

  std::shared_ptr<Counting> backend_;
};

}  // namespace sluice::test
