#include "sluice/limiter.h"

#include "limiter/blocking.h"
#include "limiter/decisions.h"
#include "limiter/entry.h"
#include "limiter/reset.h"
#include "limiter/task_runner.h"
#include "limiter/tickets.h"
#include "support/access.h"
#include "support/crypto.h"

namespace sluice {
namespace detail {

/// What the copies of a Limiter share. It ends with the last of them.
class Engine {
 public:
  explicit Engine(CorePtr core)
      : core_(std::move(core)), tasks_(std::make_unique<TaskRunner>(capacity())) {
    auto ended = std::make_shared<std::promise<void>>();
    calls_ended_ = ended->get_future();
    for_calls_ = CorePtr(core_.get(), [core = core_, ended](Core* /*same*/) mutable {
      core.reset();
      ended->set_value();
    });
    core_->for_tickets = core_;
    core_->for_calls = for_calls_;
  }

  ~Engine() {
    core_->room.close();
    tasks_.reset();
    core_->tier.release(for_calls_);
    for_calls_.reset();
    // Bounded, because the call under way may be the very one whose callback is dropping this.
    if (this_thread_role() != ThreadRole::events) {
      calls_ended_.wait_for(std::chrono::microseconds(3 * core_->store->timeout()));
    }
  }

  [[nodiscard]] const CorePtr& core() const { return for_calls_; }
  [[nodiscard]] TaskRunner& tasks() { return *tasks_; }

 private:
  [[nodiscard]] std::size_t capacity() const {
    return std::max<std::size_t>(1, core_->settings.max_waiters);
  }

  CorePtr core_;
  CorePtr for_calls_;
  std::future<void> calls_ended_;
  std::unique_ptr<TaskRunner> tasks_;
};

const CorePtr& core_of(const Limiter& limiter) { return Access::impl(limiter)->core(); }

namespace {

Decision ask(const CorePtr& core, Verb verb, const Attributes& attributes, const Cost& cost,
             const AcquireOptions& options) {
  Matched request;
  request.operation.verb = verb;
  if (auto fault = match(*core, attributes, cost, options, request))
    return rejection(Reason::invalid_request, std::move(*fault));
  return decide_now(core, std::move(request), options);
}

void ask(const CorePtr& core, Verb verb, const Attributes& attributes, const Cost& cost,
         const AcquireOptions& options, Limiter::DecisionCallback done) {
  Matched request;
  request.operation.verb = verb;
  if (auto fault = match(*core, attributes, cost, options, request)) {
    done(rejection(Reason::invalid_request, std::move(*fault)));
  } else {
    decide_async(core, std::move(request), options, std::move(done));
  }
}

}  // namespace

}  // namespace detail

using detail::Access;
using detail::Verb;
using detail::wait_for;

Limiter::Limiter(const std::vector<Rule>& rules) : Limiter(Store::memory(), rules) {}

Limiter::Limiter(const Store& store, const std::vector<Rule>& rules, const LimiterOptions& options)
    : impl_(std::make_shared<detail::Engine>(
          std::make_shared<detail::Core>(Access::impl(store), rules, *Access::impl(options)))) {}

Decision Limiter::acquire(const Attributes& attributes, const Cost& cost,
                          const AcquireOptions& options) const {
  return detail::ask(impl_->core(), Verb::acquire, attributes, cost, options);
}

void Limiter::acquire_async(const Attributes& attributes, DecisionCallback done) const {
  acquire_async(attributes, {}, {}, std::move(done));
}

void Limiter::acquire_async(const Attributes& attributes, const Cost& cost,
                            DecisionCallback done) const {
  acquire_async(attributes, cost, {}, std::move(done));
}

void Limiter::acquire_async(const Attributes& attributes, const Cost& cost,
                            const AcquireOptions& options, DecisionCallback done) const {
  detail::ask(impl_->core(), Verb::acquire, attributes, cost, options, std::move(done));
}

std::future<Decision> Limiter::submit(const Attributes& attributes, const Cost& cost,
                                      const AcquireOptions& options,
                                      std::function<void(Decision&)> task) const {
  const auto enqueue = impl_->tasks().reserve();
  auto job = std::make_shared<std::packaged_task<Decision(Decision)>>(
      [task = std::move(task), stop = Access::data(options).stop_token](Decision decision) {
        if (decision.allowed() && !stop.stop_requested()) {
          task(decision);
        } else if (decision.allowed()) {
          detail::overrule(decision, Reason::cancelled);
        }
        decision.ticket() = {};
        return decision;
      });
  std::future<Decision> future = job->get_future();
  if (!enqueue) {
    Decision refusal;
    detail::overrule(refusal, Reason::too_many_waiters);
    (*job)(std::move(refusal));
    return future;
  }
  acquire_async(attributes, cost, AcquireOptions(options).hold(true),
                [enqueue, job](Decision answer) {
                  // A refusal need not wait behind other callers' tasks.
                  const bool runs = answer.allowed();
                  if (!runs) (*job)(std::exchange(answer, {}));
                  enqueue([job, runs, answer = std::move(answer)]() mutable {
                    if (runs) (*job)(std::move(answer));
                  });
                });
  return future;
}

Decision Limiter::peek(const Attributes& attributes, const Cost& cost) const {
  return detail::ask(impl_->core(), Verb::peek, attributes, cost, {});
}

void Limiter::peek_async(const Attributes& attributes, const Cost& cost,
                         DecisionCallback done) const {
  detail::ask(impl_->core(), Verb::peek, attributes, cost, {}, std::move(done));
}

Decision Limiter::reset(const Attributes& attributes, const std::vector<std::string>& only) const {
  return wait_for<Decision>([&](auto done) { reset_async(attributes, only, done); });
}

void Limiter::reset_async(const Attributes& attributes, const std::vector<std::string>& only,
                          DecisionCallback done) const {
  start_reset(impl_->core(), attributes, only, std::move(done));
}

TicketStatus Limiter::settle(std::string_view ticket, const Cost& actual, bool success) const {
  return wait_for<TicketStatus>([&](auto done) { settle_async(ticket, actual, success, done); });
}

void Limiter::settle_async(std::string_view ticket, const Cost& actual, bool success,
                           TicketCallback done) const {
  settle_ticket(impl_->core(), detail::from_base64url(ticket).value_or(""), actual, success,
                std::move(done));
}

TicketStatus Limiter::renew(std::string_view ticket) const {
  return wait_for<TicketStatus>([&](auto done) { renew_async(ticket, done); });
}

void Limiter::renew_async(std::string_view ticket, TicketCallback done) const {
  renew_ticket(impl_->core(), detail::from_base64url(ticket).value_or(""), std::move(done));
}

void Limiter::reload(const std::vector<Rule>& rules) const {
  const detail::CorePtr& core = impl_->core();
  core->rules.replace(detail::RuleSet(rules));
  core->tier.release(core);
}

void Limiter::stop_waiting() const { impl_->core()->room.close(); }

}  // namespace sluice
