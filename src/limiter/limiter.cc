#include "sluice/limiter.h"

#include "limiter/admin/changes.h"
#include "limiter/admin/credits.h"
#include "limiter/admin/lists.h"
#include "limiter/admin/usage.h"
#include "limiter/decisions.h"
#include "limiter/engine.h"
#include "rules/warnings.h"
#include "support/access.h"
#include "support/blocking.h"
#include "support/crypto.h"

namespace sluice {
namespace detail {
namespace {

Decision ask(Core& core, Intent intent, const Attributes& attributes, const Cost& cost,
             const AcquireOptions& options) {
  Request request;
  request.intent = intent;
  if (auto fault = core.match(attributes, cost, options, request))
    return rejection(Reason::invalid_request, std::move(*fault));
  if (auto denial = core.deny_if_banned(attributes, intent)) return std::move(*denial);
  return core.decide(std::move(request), options);
}

void ask(Core& core, Intent intent, const Attributes& attributes, const Cost& cost,
         const AcquireOptions& options, Limiter::DecisionCallback done) {
  Request request;
  request.intent = intent;
  if (auto fault = core.match(attributes, cost, options, request)) {
    done(rejection(Reason::invalid_request, std::move(*fault)));
  } else if (auto denial = core.deny_if_banned(attributes, intent)) {
    done(std::move(*denial));
  } else {
    core.decide_async(std::move(request), options, std::move(done));
  }
}

RuleSetPtr compile_and_warn(const std::vector<Rule>& rules, const Backend& store) {
  RuleSetPtr compiled = std::make_shared<const RuleSet>(rules);
  for (const RuleWarning& warning : find_warnings(*compiled))
    store.log(LogLevel::warning, warning.message);
  return compiled;
}

}  // namespace
}  // namespace detail

using detail::Access;
using detail::Intent;
using detail::wait_for;

Limiter::Limiter(const std::vector<Rule>& rules) : Limiter(Store::memory(), rules) {}

Limiter::Limiter(const Store& store, const std::vector<Rule>& rules, const LimiterOptions& options)
    : impl_(std::make_shared<detail::Engine>(std::make_shared<detail::Core>(
          Access::impl(store), detail::compile_and_warn(rules, *Access::impl(store)),
          *Access::impl(options), nullptr))) {}

Decision Limiter::acquire(const Attributes& attributes, const Cost& cost,
                          const AcquireOptions& options) const {
  return detail::ask(impl_->core(), Intent::acquire, attributes, cost, options);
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
  detail::ask(impl_->core(), Intent::acquire, attributes, cost, options, std::move(done));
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
  return detail::ask(impl_->core(), Intent::peek, attributes, cost, {});
}

void Limiter::peek_async(const Attributes& attributes, const Cost& cost,
                         DecisionCallback done) const {
  detail::ask(impl_->core(), Intent::peek, attributes, cost, {}, std::move(done));
}

Decision Limiter::reset(const Attributes& attributes, const std::vector<std::string>& only) const {
  return wait_for<Decision>([&](auto done) { reset_async(attributes, only, done); });
}

void Limiter::reset_async(const Attributes& attributes, const std::vector<std::string>& only,
                          DecisionCallback done) const {
  impl_->core().reset(attributes, only, std::move(done));
}

TicketStatus Limiter::settle(std::string_view ticket, const Cost& actual, bool success) const {
  return wait_for<TicketStatus>([&](auto done) { settle_async(ticket, actual, success, done); });
}

void Limiter::settle_async(std::string_view ticket, const Cost& actual, bool success,
                           TicketCallback done) const {
  impl_->core().tickets().settle(detail::from_base64url(ticket).value_or(""),
                                 {.actual = actual, .ending = detail::ending_of(success)},
                                 std::move(done));
}

TicketStatus Limiter::settle_throttled(std::string_view ticket,
                                       std::chrono::milliseconds retry_after) const {
  return wait_for<TicketStatus>(
      [&](auto done) { settle_throttled_async(ticket, retry_after, done); });
}

void Limiter::settle_throttled_async(std::string_view ticket, std::chrono::milliseconds retry_after,
                                     TicketCallback done) const {
  impl_->core().tickets().settle(detail::from_base64url(ticket).value_or(""),
                                 detail::Settlement::throttled(retry_after), std::move(done));
}

TicketStatus Limiter::renew(std::string_view ticket) const {
  return wait_for<TicketStatus>([&](auto done) { renew_async(ticket, done); });
}

void Limiter::renew_async(std::string_view ticket, TicketCallback done) const {
  impl_->core().tickets().renew(detail::from_base64url(ticket).value_or(""), std::move(done));
}

CallStatus Limiter::cancel(std::string_view id) const {
  return wait_for<CallStatus>([&](auto done) { cancel_async(id, done); });
}

void Limiter::cancel_async(std::string_view id, StatusCallback done) const {
  impl_->core().cancellations().cancel(id, std::move(done));
}

CallStatus Limiter::set_overrides(const std::vector<StoredOverride>& changes) const {
  return detail::set_overrides(impl_->core().context(), *impl_->core().rules(), changes);
}

CallStatus Limiter::set_bans(const std::vector<Ban>& changes) const {
  return detail::set_bans(impl_->core().context(), *impl_->core().rules(), changes);
}

CallStatus Limiter::credit(std::string_view rule, const Attributes& attributes, std::int64_t amount,
                           std::string_view id) const {
  return detail::give_credit(impl_->core().context(), *impl_->core().rules(),
                             {.rule = rule, .attributes = attributes, .amount = amount, .id = id});
}

Page<StoredOverride> Limiter::overrides(std::string_view cursor) const {
  return detail::list_overrides(impl_->core().context(), cursor);
}

Page<Ban> Limiter::bans(std::string_view cursor) const {
  return detail::list_bans(impl_->core().context(), cursor);
}

Page<KeyUsage> Limiter::usage(std::string_view rule, double above, std::string_view cursor) const {
  return detail::list_usage(impl_->core().context(), *impl_->core().rules(), rule, above, cursor);
}

void Limiter::reload(const std::vector<Rule>& rules) const {
  detail::Core& core = impl_->core();
  core.reload(detail::compile_and_warn(rules, *core.context().store));
}

void Limiter::stop_waiting() const { impl_->core().waiting().close(); }

}  // namespace sluice
