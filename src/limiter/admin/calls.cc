#include "limiter/admin/calls.h"

#include <atomic>

#include "store/upkeep/upkeep.h"
#include "support/blocking.h"

namespace sluice::detail {

std::vector<Result> ask_store(const Context& context, const std::vector<OperationPtr>& operations) {
  constexpr Micros kLeastPatience = 2 * kSecond;
  std::vector<Result> results(operations.size());
  if (operations.empty()) return results;
  const Micros deadline = context.clock.now() + std::max(kLeastPatience, context.timeout);
  std::atomic<std::size_t> awaited = operations.size();
  Signal answered;
  for (std::size_t i = 0; i < operations.size(); ++i) {
    context.store->submit(operations[i], deadline, [&, i](Result&& result) {
      results[i] = std::move(result);
      if (--awaited == 0) answered.raise();
    });
  }
  answered.await();
  return results;
}

Result ask_store(const Context& context, Aside aside) {
  return std::move(ask_store(context, std::vector{make_operation(std::move(aside))}).front());
}

void await_amendments(const Context& context) {
  Upkeep* upkeep = context.store->upkeep();
  if (upkeep == nullptr) return;
  Signal refreshed;
  upkeep->follower().refresh([&] { refreshed.raise(); });
  refreshed.await();
}

CallStatus call_status(Reason reason, Fault fault, std::int64_t changed) {
  CallStatus status;
  Access::data(status) = {.reason = reason,
                          .changed = changed,
                          .field = std::move(fault.field),
                          .message = std::move(fault.message)};
  return status;
}

CallStatus invalid(Fault fault) { return call_status(Reason::invalid_request, std::move(fault)); }

CallStatus unavailable(const Result& failure) {
  return call_status(Reason::store_unavailable, {.message = failure.error});
}

}  // namespace sluice::detail
