#include "server/envoy/plan.h"

#include <fmt/format.h>

#include "rules/bounds.h"
#include "rules/keys.h"
#include "server/common/bans.h"
#include "server/common/one_way.h"
#include "server/common/readings.h"
#include "server/http/message.h"
#include "server/identity/identify.h"

namespace sluice::server {
namespace {

using detail::Amount;
using detail::Check;

void check_bounds(const EnvoyRequest& request) {
  const auto demand = [](bool condition, const char* complaint) {
    if (!condition) throw Refusal(400, complaint);
  };
  demand(!request.domain.empty(), "domain must not be empty");
  demand(!request.descriptors.empty() && request.descriptors.size() <= detail::kMaxMatchingRules,
         "descriptors must have 1 to 64 items");
  for (const Descriptor& descriptor : request.descriptors) {
    demand(!descriptor.entries.empty() && descriptor.entries.size() <= 32,
           "a descriptor must have 1 to 32 entries");
    demand(!descriptor.limit || descriptor.limit->unit != EnvoyUnit::unknown,
           "a descriptor's limit needs a known unit");
    for (const auto& [key, value] : descriptor.entries)
      demand(!key.empty(), "an entry's key must not be empty");
  }
}

/// A fixed window from the epoch. The key is part of the stored format.
Check window_check(const std::string& domain, const Descriptor::Entries& entries,
                   const EnvoyLimit& limit, std::string name) {
  std::string values;
  detail::append_key_value(values, "", domain);
  for (const auto& [key, value] : entries) {
    detail::append_key_value(values, "", key);
    detail::append_key_value(values, looks_secret(key) ? "api_key" : "", value);
  }
  detail::shorten_key_values(values, 0);
  return {.key = fmt::format("{}#envoy:{}{}", detail::hash_tag(values),
                             limit.window() / detail::kSecond, values),
          .claim = {.quota = {.limit = limit.requests_per_unit, .window = limit.window()}},
          .label = {.name = std::move(name), .unit = std::string(detail::kRequests)}};
}

struct DescribedRequest {
  Attributes attributes;
  std::string_view target;
};

DescribedRequest described_by(const std::string& domain, const Descriptor& descriptor,
                              const Config& config) {
  DescribedRequest request;
  for (const auto& [key, value] : descriptor.entries) {
    set_stated(request.attributes, key, value, config);
    if (key == "remote_address") set_stated(request.attributes, "ip", value, config);
    if (key == "path") request.target = value;
  }
  request.attributes.set("domain", domain).set("via", "envoy");
  return request;
}

detail::Checks rule_checks(const std::string& domain, const Descriptor& descriptor,
                           const Config& config, const detail::Amendments& amendments) {
  const auto [attributes, target] = described_by(domain, descriptor, config);
  detail::Checks checks = match_request(attributes, target, config, amendments);
  if (const auto complaint = find_unsettled(checks, "envoy", true)) throw Refusal(500, *complaint);
  return checks;
}

/// One request that meets a rule through two descriptors is charged once; `summed` charges twice.
void add_check(EnvoyPlan& plan, Check check, Amount cost, bool summed) {
  EnvoyPlan::Entry& entry = plan.entries.back();
  detail::Checks& checks = entry.refund ? plan.refunds : plan.charges;
  const auto place =
      static_cast<std::size_t>(std::ranges::find(checks, check.key, &Check::key) - checks.begin());
  if (place == detail::kMaxMatchingRules)
    throw Refusal(400, "the descriptors match more than 64 limits");
  if (place == checks.size()) {
    checks.emplace_back(std::move(check)).claim.cost = 0;
  } else if (check.claim.quota.limit < checks[place].claim.quota.limit) {
    checks[place].claim.quota = check.claim.quota;
  }
  Amount& charged = checks[place].claim.cost;
  charged = summed ? std::min(charged + cost, detail::kMaxAmount) : std::max(charged, cost);
  entry.checks.push_back(place);
}

struct TreeMatch {
  const DescriptorNode* node = nullptr;
  Descriptor::Entries entries;
};

std::vector<TreeMatch> match_tree(const EnvoyRequest& request, const DescriptorNode& domain) {
  std::vector<TreeMatch> matches;
  std::vector<std::string_view> replaced;
  for (const Descriptor& descriptor : request.descriptors) {
    TreeMatch& found = matches.emplace_back(TreeMatch{.entries = descriptor.entries});
    if (!descriptor.limit) found.node = domain.find(found.entries);
    if (found.node != nullptr)
      replaced.insert(replaced.end(), found.node->replaces.begin(), found.node->replaces.end());
  }
  for (TreeMatch& found : matches) {
    if (found.node != nullptr &&
        (!found.node->limit || std::ranges::count(replaced, found.node->limit->name) > 0))
      found.node = nullptr;
  }
  return matches;
}

void add_tree_limit(EnvoyPlan& plan, const std::string& domain, const TreeMatch& found,
                    Amount cost) {
  EnvoyPlan::Entry& entry = plan.entries.back();
  const DescriptorNode& node = *found.node;
  entry.unlimited = node.unlimited;
  if (node.unlimited) return;
  entry.limit = node.limit;
  // There, a limit of 0 lets a free request pass.
  if (node.limit->requests_per_unit == 0 && cost == 0) return;
  entry.quota_mode = node.quota_mode && !node.shadow && !entry.refund;
  Check check = window_check(domain, found.entries, *node.limit, node.path);
  check.claim.shadow = node.shadow || node.quota_mode;
  add_check(plan, std::move(check), cost, true);
}

}  // namespace

std::optional<BannedDescriptor> find_banned(const EnvoyRequest& request,
                                            const detail::ServerApi& api, const Config& config) {
  if (!api.has_bans()) return std::nullopt;
  check_bounds(request);
  for (std::size_t place = 0; place < request.descriptors.size(); ++place) {
    const auto [attributes, target] =
        described_by(request.domain, request.descriptors[place], config);
    if (auto denial = find_ban(api, attributes, target, config))
      return BannedDescriptor{.place = place, .denial = std::move(*denial)};
  }
  return std::nullopt;
}

EnvoyPlan make_plan(const EnvoyRequest& request, const EnvoyDomains& domains, const Config& config,
                    const detail::Amendments& amendments, bool counts_denied) {
  check_bounds(request);
  const auto domain = domains.by_name.find(request.domain);
  const bool in_tree = domain != domains.by_name.end();
  const bool known = in_tree || domains.by_name.empty() || !config.rules.empty();
  const std::vector<TreeMatch> matches =
      in_tree ? match_tree(request, domain->second) : std::vector<TreeMatch>();
  EnvoyPlan plan;
  for (const Descriptor& descriptor : request.descriptors) {
    const auto cost = static_cast<Amount>(std::min<std::uint64_t>(
        descriptor.hits.value_or(std::max(1U, request.hits)), detail::kMaxAmount));
    const std::size_t place = plan.entries.size();
    plan.entries.push_back({.refund = descriptor.refund});
    if (descriptor.limit && known) {
      plan.entries.back().limit = descriptor.limit;
      add_check(
          plan,
          window_check(request.domain, descriptor.entries, *descriptor.limit, "envoy-override"),
          cost, true);
    } else if (!in_tree) {
      for (Check& check : rule_checks(request.domain, descriptor, config, amendments))
        add_check(plan, std::move(check), cost, false);
    } else if (matches[place].node != nullptr) {
      add_tree_limit(plan, request.domain, matches[place], cost);
    }
  }
  if (counts_denied && in_tree) {
    for (Check& check : plan.charges) {
      check.claim.counts_attempts = true;
      check.label.count = Count::attempts;
    }
  }
  return plan;
}

}  // namespace sluice::server
