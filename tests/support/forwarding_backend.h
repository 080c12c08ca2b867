#pragma once

#include <memory>
#include <utility>

#include "sluice/store.h"
#include "store/backend.h"
#include "support/access.h"

namespace sluice::test {

/// Stands in front of another store, for a test to override the part that it watches or changes.
class ForwardingBackend : public detail::Backend {
 public:
  explicit ForwardingBackend(const Store& inner) : inner_(detail::Access::impl(inner)) {}

  void submit(detail::OperationPtr operation, detail::Micros deadline,
              detail::Completion done) override {
    inner_->submit(std::move(operation), deadline, std::move(done));
  }
  [[nodiscard]] const std::shared_ptr<detail::Scheduler>& scheduler() const override {
    return inner_->scheduler();
  }
  [[nodiscard]] detail::Micros timeout() const override { return inner_->timeout(); }
  [[nodiscard]] bool ready() const override { return inner_->ready(); }
  [[nodiscard]] bool is_partitioned() const override { return inner_->is_partitioned(); }
  [[nodiscard]] int partition(std::string_view key) const override {
    return inner_->partition(key);
  }
  [[nodiscard]] std::int64_t instances() const override { return inner_->instances(); }
  [[nodiscard]] const detail::Amendments& amendments() const override {
    return inner_->amendments();
  }

 protected:
  [[nodiscard]] const detail::Backend& inner() const { return *inner_; }

 private:
  std::shared_ptr<detail::Backend> inner_;
};

}  // namespace sluice::test
