#include "server/envoy/envoy_service.h"

#include "server/common/limit_headers.h"
#include "server/envoy/plan.h"
#include "server/log/incidents.h"
#include "support/access.h"

namespace sluice::server {
namespace {

using std::chrono::seconds;

std::uint32_t clamped(std::int64_t amount) {
  return static_cast<std::uint32_t>(std::clamp<std::int64_t>(amount, 0, UINT32_MAX));
}

EnvoyLimit as_envoy_limit(const LimitStatus& limit) {
  const auto* unit = std::ranges::find_if(
      kEnvoyUnitSeconds, [&](std::int64_t length) { return seconds(length) == limit.window(); });
  return {.requests_per_unit = clamped(limit.limit()),
          .unit = static_cast<EnvoyUnit>(
              unit == kEnvoyUnitSeconds.end() ? 0 : unit - kEnvoyUnitSeconds.begin()),
          .name = limit.name()};
}

std::int64_t seconds_left_of(const EnvoyLimit& limit) {
  const seconds window(limit.window() / detail::kSecond);
  return (window -
          std::chrono::floor<seconds>(std::chrono::system_clock::now().time_since_epoch()) % window)
      .count();
}

DescriptorStatus describe_entry(const EnvoyPlan::Entry& entry, const Decision& decision) {
  DescriptorStatus status{.limit = entry.limit, .remaining = entry.unlimited ? UINT32_MAX : 0};
  const auto rank = [&](const LimitStatus& limit) {
    return std::tuple(limit.shadow() && !entry.quota_mode, limit.allowed(), limit.remaining());
  };
  const LimitStatus* tightest = nullptr;
  for (const std::size_t place : entry.checks) {
    if (place >= decision.limits().size()) continue;
    const LimitStatus& limit = decision.limits()[place];
    if (tightest == nullptr || rank(limit) < rank(*tightest)) tightest = &limit;
  }
  if (tightest != nullptr) {
    const bool fits = entry.refund || tightest->allowed();
    status.over_limit = !fits && (!tightest->shadow() || entry.quota_mode);
    status.remaining = fits ? clamped(tightest->remaining()) : 0;
    status.seconds_to_reset =
        std::chrono::ceil<seconds>(fits || tightest->retry_after().count() == 0
                                       ? tightest->reset_after()
                                       : tightest->retry_after())
            .count();
    if (!status.limit) status.limit = as_envoy_limit(*tightest);
  }
  if (entry.limit && status.seconds_to_reset == 0)
    status.seconds_to_reset = seconds_left_of(*entry.limit);
  return status;
}

/// The plan finds each limit by its check's place, but a decision leaves out the shadow rules when
/// a key cannot be used. This puts them back, as unused.
Decision with_all_limits(Decision decision, const detail::Checks& checks) {
  std::vector<LimitStatus>& limits = detail::Access::data(decision).limits;
  for (std::size_t place = 0; limits.size() < checks.size() && place < checks.size(); ++place) {
    const detail::Check& check = checks[place];
    if (!check.claim.shadow) continue;
    detail::Access::data(*limits.emplace(limits.begin() + static_cast<std::ptrdiff_t>(place))) = {
        .name = check.label.name,
        .unit = check.label.unit,
        .allowed = true,
        .shadow = true,
        .limit = check.claim.quota.limit,
        .remaining = check.claim.quota.limit,
        .window = std::chrono::microseconds(check.claim.quota.window)};
  }
  return decision;
}

void add_denial_body(EnvoyReply& reply, const DenialStyle& style) {
  reply.denial_body = style.body.value_or("");
  reply.denial_type = style.content_type;
}

EnvoyReply reply_with(std::vector<DescriptorStatus> statuses, const Decision& decision,
                      const Service& service, const Config& config) {
  EnvoyReply reply{.statuses = std::move(statuses)};
  reply.status = status_of(decision);
  if (reply.status == 503)
    reply.error = "the rate limit cannot be checked at the moment: " + decision.message();
  if (reply.status == 429) add_denial_body(reply, config.denial);
  Response headers;
  add_limit_headers(headers, decision, service.legacy_headers);
  reply.headers = std::move(headers.headers);
  return reply;
}

/// One request on its way: refunds first, then the charges.
struct EnvoyCall : std::enable_shared_from_this<EnvoyCall> {
  EnvoyCall(const Service& shared, ConfigPtr in_force, EnvoyPlan planned, std::stop_token stopped,
            EnvoyService::Done answer)
      : service(shared),
        config(std::move(in_force)),
        plan(std::move(planned)),
        stop(std::move(stopped)),
        done(std::move(answer)) {}

  void start() {
    if (plan.refunds.empty()) {
      charge();
      return;
    }
    service.api.refund(plan.refunds, [self = shared_from_this()] { self->look_at_refunded(); });
  }

  void look_at_refunded() {
    detail::Checks checks = plan.refunds;
    for (detail::Check& check : checks) check.claim.cost = 0;
    service.api.peek(std::move(checks), [self = shared_from_this()](Decision decision) {
      self->after_refunds = with_all_limits(std::move(decision), self->plan.refunds);
      self->charge();
    });
  }

  void charge() {
    service.api.acquire(plan.charges, AcquireOptions().stop_token(stop),
                        detail::ServerApi::Settles::no, [self = shared_from_this()](Decision made) {
                          Decision decision = with_all_limits(std::move(made), self->plan.charges);
                          self->conclude(decision);
                        });
  }

  void conclude(Decision& decision) const {
    std::vector<DescriptorStatus> statuses;
    std::size_t quotas = 0;
    std::size_t spent_quotas = 0;
    for (const EnvoyPlan::Entry& entry : plan.entries) {
      const DescriptorStatus& status =
          statuses.emplace_back(describe_entry(entry, entry.refund ? after_refunds : decision));
      quotas += entry.quota_mode ? 1 : 0;
      spent_quotas += entry.quota_mode && status.over_limit ? 1 : 0;
    }
    if (decision.allowed() && quotas > 0 && spent_quotas == quotas) deny_after_all(decision);
    if (quotas > 0) show_quotas(decision);
    if (decision.allowed() && !plan.complaint.empty()) {
      done({.status = 500, .error = plan.complaint});
    } else {
      done(reply_with(std::move(statuses), decision, service, *config));
    }
  }

  /// Quotas are checked as shadows, which the headers would leave out.
  void show_quotas(Decision& decision) const {
    auto& data = detail::Access::data(decision);
    for (const EnvoyPlan::Entry& entry : plan.entries) {
      if (!entry.quota_mode || entry.checks.front() >= data.limits.size()) continue;
      LimitStatus& limit = data.limits[entry.checks.front()];
      detail::Access::data(limit).shadow = false;
      if (!decision.allowed() && !decision.retryable()) data.retry_after = limit.retry_after();
    }
  }

  void deny_after_all(Decision& decision) const {
    detail::Checks charged;
    for (std::size_t i = 0; i < decision.limits().size(); ++i) {
      if (decision.limits()[i].allowed()) charged.push_back(plan.charges[i]);
    }
    service.api.refund(std::move(charged), [] {});
    detail::Access::data(decision).reason = Reason::over_limit;
  }

  const Service& service;
  ConfigPtr config;
  EnvoyPlan plan;
  std::stop_token stop;
  EnvoyService::Done done;
  Decision after_refunds;
};

}  // namespace

void EnvoyService::decide(const EnvoyRequest& request, const std::stop_token& stop,
                          Done done) const {
  ConfigPtr config = service.config.get();
  EnvoyPlan plan;
  try {
    if (const auto banned = find_banned(request, service.api, *config)) {
      std::vector<DescriptorStatus> statuses(request.descriptors.size());
      statuses[banned->place].over_limit = true;
      done(reply_with(std::move(statuses), banned->denial, service, *config));
      return;
    }
    plan = make_plan(request, *domains.get(), *config, service.api.amendments(), counts_denied);
  } catch (const UnusableDescriptor& unusable) {
    report(Incident::unusable_request, unusable.what());
    EnvoyReply reply{.status = 429,
                     .statuses = std::vector<DescriptorStatus>(request.descriptors.size())};
    reply.statuses[unusable.place].over_limit = true;
    add_denial_body(reply, config->denial);
    done(reply);
    return;
  } catch (const Refusal& refusal) {
    done({.status = refusal.status, .error = refusal.what()});
    return;
  }
  std::make_shared<EnvoyCall>(service, std::move(config), std::move(plan), stop, std::move(done))
      ->start();
}

}  // namespace sluice::server
