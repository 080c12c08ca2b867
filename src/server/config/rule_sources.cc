#include "server/config/rule_sources.h"

#include <fmt/format.h>

#include <algorithm>

#include "rules/resolve.h"
#include "support/text.h"

namespace sluice::server {
namespace {

/// The gateway hook, the proxy or Envoy takes these from the end client's request.
constexpr detail::Words<10> kFromTheRequest = {"ip",     "ip_group",      "method", "host",
                                               "path",   "via",           "model",  "api_key",
                                               "domain", "remote_address"};

/// Why the attribute cannot give a rule its numbers. Empty if it can.
std::string_view objection_to(const Config& config, const std::string& attribute) {
  const AttributeSource* source = find_source(config.sources, attribute);
  if (std::ranges::count(kFromTheRequest, attribute) > 0 ||
      (source != nullptr && source->kind != AttributeSource::Kind::claim)) {
    return "comes from the request, so an end client could choose it; use a claim, or an attribute "
           "of the entries in api_keys";
  }
  return source != nullptr && source->secret ? "is secret, so rules see only its hash" : "";
}

/// A value that cannot be read would make every request with its key invalid.
void check_grants(const ApiKeys& keys, const detail::CompiledRule& rule,
                  const detail::YamlField& root) {
  if (!rule.spec().limit_from && !rule.spec().anchor_from) return;
  const detail::CompiledRule::Variant& variant = rule.variants().front();
  detail::Check check = variant_check(rule, variant, "");
  for (const auto& [hash, grants] : keys.table) {
    for (const auto& [name, value] : grants) {
      if (name != rule.spec().limit_from && name != rule.spec().anchor_from) continue;
      if (const auto fault = resolve_from_request(rule, variant, {{name, value}}, check)) {
        root.fail_below("api_keys", fmt::format("an entry has {}: {}, but {}", name,
                                                detail::in_quotes(value), fault->message));
      }
    }
  }
}

}  // namespace

void check_rule_sources(const Config& config, const detail::YamlField& root) {
  for (std::size_t place = 0; place < config.compiled->rules().size(); ++place) {
    const detail::RuleSpec& rule = config.compiled->rules()[place].spec();
    const auto check = [&](std::string_view option, const std::string& attribute,
                           std::string_view objection) {
      if (objection.empty()) return;
      root.fail_below(fmt::format("rules[{}].{}", place, option),
                      fmt::format("{} {}", detail::in_quotes(attribute), objection));
    };
    if (const auto& name = rule.limit_from) check("limit_from", *name, objection_to(config, *name));
    if (const auto& name = rule.anchor_from)
      check("anchor_from", *name, objection_to(config, *name));
    if (config.api_keys) check_grants(*config.api_keys, config.compiled->rules()[place], root);
    for (const std::string& name : rule.ignore_case) {
      if (const AttributeSource* source = find_source(config.sources, name);
          source != nullptr && source->secret)
        check("ignore_case", name, "is secret, so rules see only its hash; give it secret: false");
    }
  }
}

}  // namespace sluice::server
