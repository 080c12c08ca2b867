#include "server/envoy/plan.h"

#include <fmt/format.h>

#include "rules/bounds.h"
#include "rules/keys.h"
#include "server/common/bans.h"
#include "server/common/one_way.h"
#include "server/common/readings.h"
#include "server/http/message.h"
#include "server/identity/stated.h"
#include "server/log/log.h"
#include "support/access.h"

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
  Attributes& attributes = request.attributes;
  const Descriptor::Entries& entries = descriptor.entries;
  // Of a key that comes more than once, counters get the last value, and conditions see each.
  std::map<std::string_view, std::vector<std::string>> repeated;
  for (const auto& [key, value] : entries) {
    set_stated(attributes, key, value, config);
    if (key == "remote_address") set_stated(attributes, "ip", value, config);
    if (key == "path") request.target = value;
    if (std::ranges::count(entries, key, &Descriptor::Entries::value_type::first) > 1)
      repeated[key].emplace_back(attributes.find(key).value_or(""));
  }
  for (const auto& [key, values] : repeated) add_items(attributes, key, values);
  attributes.set("domain", domain).set("via", "envoy");
  return request;
}

/// Envoy's way to report a cost after the call: it first asks with 0.
void warn_of_zero_cost(const Check& check) {
  if (check.label.count == Count::attempts || check.claim.shadow) return;
  if (static LogSampler sampler(std::chrono::hours(1)); sampler.count() == 0) return;
  log(LogLevel::warning,
      "Envoy checks this rule with a cost of 0; a cost that it reports later is dropped if it does "
      "not fit, so the limit may never be reached; give the rule count: attempts",
      {{"rule", check.label.name}});
}

void warn_of_zero_cost(const DescriptorNode& node) {
  if (node.unlimited || node.has_warned_of_zero.test() || node.has_warned_of_zero.test_and_set())
    return;
  log(LogLevel::warning,
      node.place +
          ": Envoy checks this limit with a cost of 0; a cost that it reports later is "
          "dropped if it does not fit, so the limit may never be reached; pass "
          "--envoy-count-denied");
}

/// One request that meets a rule through two descriptors is charged once; `summed` charges twice.
void add_check(EnvoyPlan& plan, Check check, Amount cost, bool summed) {
  EnvoyPlan::Entry& entry = plan.entries.back();
  detail::Checks& checks = entry.refund ? plan.refunds : plan.charges;
  const auto place =
      static_cast<std::size_t>(std::ranges::find(checks, check.key, &Check::key) - checks.begin());
  if (place == detail::kMaxMatchingRules)
    throw UnusableDescriptor(plan.entries.size() - 1, "the descriptors match more than 64 limits");
  if (place == checks.size()) {
    checks.emplace_back(std::move(check)).claim.cost = 0;
  } else if (check.claim.quota.limit < checks[place].claim.quota.limit) {
    checks[place].claim.quota = check.claim.quota;
  }
  Amount& charged = checks[place].claim.cost;
  charged = summed ? std::min(charged + cost, detail::kMaxAmount) : std::max(charged, cost);
  entry.checks.push_back(place);
}

/// An application might act on one value of a query parameter while another is counted. Null if the
/// check's key has no such attribute.
const std::string* ambiguous_key_attribute(const Check& check, const DescribedRequest& request,
                                           const Config& config) {
  if (check.claim.shadow) return nullptr;
  for (const auto& [name, item] : detail::Access::extras(request.attributes).items) {
    const AttributeSource* const source = find_source(config.sources, name);
    if (source != nullptr && source->kind == AttributeSource::Kind::query &&
        item != request.attributes.find(name) &&
        std::ranges::count(config.compiled->find(check.label.name)->spec().key, name) > 0)
      return &source->name;
  }
  return nullptr;
}

void add_rule_checks(EnvoyPlan& plan, const DescribedRequest& request, Amount cost,
                     const Config& config, const detail::Amendments& amendments) {
  detail::Checks checks;
  try {
    checks = match_any_request(request.attributes, request.target, config, amendments);
  } catch (const Refusal& refusal) {
    throw UnusableDescriptor(plan.entries.size() - 1, refusal.what());
  }
  if (auto complaint = drop_unsettled(checks, "envoy", true))
    plan.complaint = std::move(*complaint);
  for (Check& check : checks) {
    if (const std::string* name = ambiguous_key_attribute(check, request, config))
      throw UnusableDescriptor(plan.entries.size() - 1,
                               *name + " is given more than once, with different values");
    if (cost == 0 && !plan.entries.back().refund) warn_of_zero_cost(check);
    add_check(plan, std::move(check), cost, false);
  }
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
      add_rule_checks(plan, described_by(request.domain, descriptor, config), cost, config,
                      amendments);
    } else if (matches[place].node != nullptr) {
      if (cost == 0 && !counts_denied && !descriptor.refund)
        warn_of_zero_cost(*matches[place].node);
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
