#include "server/proxy/destinations.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/common/readings.h"
#include "server/forms/targets.h"
#include "server/identity/identify.h"
#include "server/models/estimate.h"
#include "server/models/named_model.h"
#include "support/text.h"

namespace sluice::server {
namespace {

using detail::Check;
using detail::in_quotes;

std::string joined_keys(const Head& head) {
  return fmt::to_string(fmt::join(presented_keys(head), "\n"));
}

/// Nothing unless one of the checks adapts.
std::optional<LoneRefusals::Caller> adapting_caller(const detail::Checks& checks, const Head& head,
                                                    const Attributes& attributes) {
  std::string counters;
  std::string client;
  for (const Check& check : checks) {
    if (!check.claim.adapts()) continue;
    counters += check.key;
    if (const auto& member = check.claim.sharing->fair) client += member->name;
  }
  if (counters.empty()) return std::nullopt;
  if (client.empty()) client = joined_keys(head);
  if (client.empty()) client = attributes.find("ip").value_or("");
  const std::hash<std::string> hash;
  return {{.counters = hash(counters), .client = hash(client)}};
}

// A client that brings its own key for the upstream is throttled on its own account, and that must
// not lower the limit for those who use another.
void adapt_by_account(detail::Checks& checks, const Head& head, const Config& config) {
  const std::string keys = joined_keys(head);
  if (keys.empty()) return;
  const std::string account = detail::member_name("api_key", keys);
  for (Check& check : checks) {
    if (!check.claim.adapts() ||
        std::ranges::count(config.compiled->find(check.label.name)->spec().key, "api_key") > 0)
      continue;
    check.claim.change(&detail::Sharing::adapt,
                       [&](detail::Adapting& adapt) { adapt.account = account; });
  }
}

bool asks_for_other_format(const Head& head) {
  for (const char* name : {"alt", "$alt"}) {
    for (const std::string& format : query_values(head.target(), name)) {
      if (!format.starts_with("json") && format != "sse") return true;
    }
  }
  return false;
}

void refuse_what_escapes(const ProxiedCall& call, const Destination& destination,
                         std::string_view model) {
  for (const Check& check : destination.checks) {
    if (check.claim.shadow || !is_model_unit(check.label.unit)) continue;
    const auto refuse = [&](const std::string& cause, const char* field) {
      throw Refusal(400,
                    fmt::format("{}, so the call cannot be charged to the limit {}", cause,
                                in_quotes(check.label.name)),
                    field);
    };
    if (call.request.in_background)
      refuse("with background: true the usage is not reported", "background");
    if (call.provider == Provider::google && asks_for_other_format(call.exchange->head()))
      refuse("the usage can be read only with alt=json or alt=sse", "alt");
    // An unknown route that names no model may well be free.
    if (check.label.unit != detail::kMoney || (!call.is_model_call() && model.empty())) continue;
    if (destination.price == nullptr)
      refuse(fmt::format("the model {} has no price", in_quotes(model)), "model");
    if (call.route->endpoint.writes && !destination.price->output)
      refuse(fmt::format("the model {} has no price for output", in_quotes(model)), "model");
  }
}

}  // namespace

Attributes attributes_at(const ProxiedCall& call, const Upstream& upstream) {
  Attributes attributes = call.attributes;
  if (!upstream.name.empty()) attributes.set(kUpstreamAttribute, upstream.name);
  if (!call.route || upstream.url.base_path.empty()) return attributes;
  const std::string model = model_in_path(
      normal_path(upstream.url.base_path + std::string(call.exchange->head().target())));
  if (!model.empty()) attributes.set("model", model);
  return attributes;
}

Destination plan_destination(const ProxiedCall& call, const UpstreamPtr& upstream,
                             const Attributes& attributes, const detail::Amendments& amendments) {
  const Head& head = call.exchange->head();
  const Config& config = *call.config;
  Destination destination{.upstream = upstream,
                          .checks = match_request(attributes, head.target(), config, amendments)};
  detail::Checks& checks = destination.checks;
  // A spent token budget must not stop a client from listing the models.
  const auto uncharged = std::ranges::remove_if(checks, [&](const Check& check) {
    return check.label.unit != detail::kRequests && !call.is_model_call() &&
           !(call.route && is_model_unit(check.label.unit));
  });
  checks.erase(uncharged.begin(), uncharged.end());

  if (call.route) {
    destination.price = find_price(config.prices, attributes);
    refuse_what_escapes(call, destination, attributes.find("model").value_or(""));
  }
  if (call.is_model_call()) {
    destination.estimate =
        estimate(call.route->endpoint, call.request, checks, destination.price, config.proxy);
    const Cost cost = cost_of(destination.estimate, destination.price);
    for (Check& check : checks)
      check.claim.cost = cost.find(check.label.unit).value_or(check.claim.cost);
  }
  destination.adapts = adapting_caller(checks, head, attributes);
  if (destination.adapts && upstream->key.empty() && !config.requires_credential)
    adapt_by_account(checks, head, config);
  return destination;
}

}  // namespace sluice::server
