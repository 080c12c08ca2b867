#include "server/proxy/dispatch.h"

#include <absl/time/clock.h>

#include <algorithm>

#include "server/common/denials.h"
#include "server/common/limit_headers.h"
#include "server/log/log.h"
#include "server/proxy/destinations.h"
#include "server/proxy/headers.h"
#include "server/proxy/provider_errors.h"
#include "server/proxy/relay.h"
#include "server/proxy/usage_line.h"
#include "support/access.h"

namespace sluice::server {
namespace {

using detail::Check;

/// A slot, or tokens that a running call may not use, can come back long before their time is up.
void shorten_waits(Decision& decision, const detail::Checks& checks,
                   const OpenEstimates& estimates) {
  auto& data = detail::Access::data(decision);
  std::chrono::microseconds longest{0};
  for (std::size_t i = 0; i < std::min(data.limits.size(), checks.size()); ++i) {
    auto& limit = detail::Access::data(data.limits[i]);
    const detail::Wide held = estimates.held_on(checks[i].key);
    const bool reserved = held > 0 && held >= checks[i].claim.cost - limit.remaining;
    if ((limit.window.count() == 0 || reserved) && !limit.paused)
      limit.retry_after =
          std::min<std::chrono::microseconds>(limit.retry_after, std::chrono::seconds(1));
    if (!limit.shadow) longest = std::max(longest, limit.retry_after);
  }
  if (decision.retryable() && longest.count() > 0) data.retry_after = longest;
}

bool is_repeatable(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS";
}

/// One call, from its admission to its settlement. For its connection's thread.
class Dispatch : public std::enable_shared_from_this<Dispatch> {
 public:
  Dispatch(const Dispatcher& shared, ProxiedCall call) : shared_(shared), call_(std::move(call)) {}

  /// Asks for the destinations from `first` on.
  void admit(std::size_t first) {
    std::vector<detail::Checks> alternatives;
    for (const Destination& destination : std::span(call_.destinations).subspan(first))
      alternatives.push_back(destination.checks);
    const auto waited = std::chrono::floor<std::chrono::milliseconds>(Steady::now() - arrived_at_);
    shared_.service.api.acquire_first(
        std::move(alternatives),
        AcquireOptions()
            .max_wait(std::max(call_.config->proxy.max_wait - waited, {}))
            .stop_token(call_.exchange->hung_up()),
        [self = shared_from_this(), first](std::size_t place, Decision made) mutable {
          Exchange& client = *self->call_.exchange;
          client.run([self = std::move(self), place = first + place,
                      decision = std::move(made)]() mutable {
            decision.allowed() ? self->send(place, std::move(decision))
                               : self->deny(place, std::move(decision));
          });
        });
  }

 private:
  using Steady = std::chrono::steady_clock;

  [[nodiscard]] const Destination& destination() const { return call_.destinations[place_]; }

  void deny(std::size_t place, Decision decision) {
    if (refusal_) {
      // The upstream's own refusal tells the client more than the next one's limits would.
      const LegEnd refusal = *std::exchange(refusal_, std::nullopt);
      record(refusal);
      refusal.tell_client();
      return;
    }
    if (decision.reason() != Reason::blocked)
      shorten_waits(decision, call_.destinations[place].checks, shared_.estimates);
    call_.exchange->respond(
        shared_.denial(decision, call_.exchange->head(), *call_.config, call_.route));
  }

  void send(std::size_t place, Decision admission) {
    if (std::exchange(refusal_, std::nullopt)) {
      refused_by_ = destination().upstream->name;
      shared_.monitor.on_failover();
      std::ranges::move(counted_once_, std::back_inserter(detail::Access::data(admission).limits));
    }
    place_ = place;
    admission_ = std::move(admission);
    admitted_at_ = absl::Now();
    open_estimate_ = shared_.estimates.hold(destination().checks);

    const Head& head = call_.exchange->head();
    const bool has_fallback = refused_by_.empty() && place + 1 < call_.destinations.size();
    Response limits;
    add_limit_headers(limits, admission_, shared_.service.legacy_headers);
    Leg leg{.call = call_,
            .destination = destination(),
            .admission = admission_,
            .admitted_at = admitted_at_,
            .request = {.head = upstream_head(call_, *destination().upstream),
                        .body = call_.body,
                        .repeatable = is_repeatable(head.method()),
                        .bodiless_reply = head.method() == "HEAD"},
            .limit_headers = std::move(limits.headers),
            .has_fallback = has_fallback};
    if (!has_fallback) call_.body = nullptr;
    relay(shared_.links, shared_.monitor, shared_.refusals, std::move(leg),
          [self = shared_from_this()](LegEnd end) { self->settle(std::move(end)); });
  }

  void settle(LegEnd end) {
    if (!end.refused) record(end);
    if (!admission_.ticket()) {
      conclude(std::move(end));
      return;
    }
    detail::Settlement settlement{.actual = cost_of(end.charge.tokens, destination().price),
                                  .ending = end.ending,
                                  .pushback = end.pushback};
    if (end.refused) settlement.undecided = shared_counters();
    detail::ServerApi::settle(
        admission_.ticket(), settlement,
        [self = shared_from_this(), end = std::move(end)](TicketStatus /*status*/) mutable {
          // Handed over whole, so that the call ends on its connection's thread.
          Exchange& client = *self->call_.exchange;
          client.run([self = std::move(self), end = std::move(end)]() mutable {
            self->conclude(std::move(end));
          });
        });
  }

  void conclude(LegEnd end) {
    open_estimate_ = nullptr;
    if (!end.refused) {
      end.tell_client();
      return;
    }
    refusal_ = std::move(end);
    spare_counted_requests();
    admit(place_ + 1);
  }

  [[nodiscard]] std::span<Destination> later_destinations() {
    return std::span(call_.destinations).subspan(place_ + 1);
  }

  /// The keys of the latest leg's counters that a later destination has too.
  [[nodiscard]] std::vector<std::string> shared_counters() {
    std::vector<std::string> keys;
    for (const Check& check : destination().checks) {
      const auto has_it = [&](const Destination& later) {
        return std::ranges::count(later.checks, check.key, &Check::key) > 0;
      };
      if (std::ranges::any_of(later_destinations(), has_it)) keys.push_back(check.key);
    }
    return keys;
  }

  /// One call is one request, so a counter that the refused leg has charged is not charged again.
  void spare_counted_requests() {
    const detail::Checks& checks = destination().checks;
    for (const std::string& key : shared_counters()) {
      const auto* const charged = std::ranges::find(checks, key, &Check::key);
      if (charged->label.unit != detail::kRequests || charged->depends_on_ending()) continue;
      counted_once_.push_back(
          admission_.limits().at(static_cast<std::size_t>(charged - checks.begin())));
      for (Destination& later : later_destinations()) {
        const auto same = std::ranges::remove(later.checks, key, &Check::key);
        later.checks.erase(same.begin(), same.end());
      }
    }
  }

  void record(const LegEnd& end) const {
    if (const char* const cause = why_unmetered(end)) {
      shared_.monitor.on_unmetered(call_.attributes.find("path").value_or(""), cause);
    }
    if (shared_.usage_log == nullptr) return;
    Cost cost = call_.route ? cost_of(end.charge.tokens, destination().price) : Cost();
    shared_.usage_log->add(usage_line({.time = admitted_at_,
                                       .attributes = attributes_at(call_, *destination().upstream),
                                       .cost = std::move(cost.set(detail::kRequests, 1)),
                                       .status = end.status,
                                       .estimated = end.charge.estimated,
                                       .refused_by = refused_by_},
                                      call_.exchange->head()));
  }

  /// Null unless the call may have used more than its budgets were charged, and no estimate covers
  /// that.
  [[nodiscard]] const char* why_unmetered(const LegEnd& end) const {
    const Tokens& tokens = end.charge.tokens;
    if (!destination().has_budget()) return nullptr;
    if (!call_.is_model_call() && end.charge.estimated)
      return "its route is unknown, and its reply did not report all its usage";
    const bool counts_money = std::ranges::any_of(destination().checks, [](const Check& check) {
      return check.label.unit == detail::kMoney;
    });
    const Price* const price = destination().price;
    if (!counts_money || tokens.input + tokens.output == 0) return nullptr;
    if (price == nullptr) return "its model has no price";
    return tokens.output > 0 && !price->output ? "its model has no price for output" : nullptr;
  }

  const Dispatcher& shared_;
  ProxiedCall call_;
  const Steady::time_point arrived_at_ = Steady::now();

  // Of the latest leg.
  std::size_t place_ = 0;
  Decision admission_;
  absl::Time admitted_at_;
  std::shared_ptr<void> open_estimate_;

  /// Set while the later destinations are being asked.
  std::optional<LegEnd> refusal_;
  std::string refused_by_;
  /// The rules that the first leg charged for the second too.
  std::vector<LimitStatus> counted_once_;
};

}  // namespace

void Dispatcher::dispatch(ProxiedCall call) const {
  std::make_shared<Dispatch>(*this, std::move(call))->admit(0);
}

Response Dispatcher::denial(const Decision& decision, const Head& head, const Config& config,
                            const std::optional<ModelRoute>& route) const {
  const bool is_for_model =
      route && (route->is_surely_a_model() || (route->is_known && config.has_budgets));
  if (config.proxy.models && (is_for_model || !config.denial.body))
    return provider_denial(decision, head, route, service.legacy_headers);
  Response response = denial_to(decision, config.denial);
  add_limit_headers(response, decision, service.legacy_headers);
  return response;
}

}  // namespace sluice::server
