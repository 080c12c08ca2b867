#include "server/explain/explanation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/json/value.hpp>

#include "rules/keys.h"
#include "rules/resolve.h"
#include "server/common/one_way.h"
#include "server/common/readings.h"
#include "server/config/usual_forms.h"
#include "server/explain/description.h"
#include "server/http/message.h"
#include "support/access.h"
#include "support/crypto.h"
#include "support/text.h"

namespace sluice::server {
namespace {

namespace json = boost::json;
using detail::CompiledRule;
using detail::in_quotes;

/// Valid in JSON, and no credential.
std::string shown_value(std::string_view attribute, std::string_view value, const Config& config) {
  if (detail::is_secret(attribute)) return "#" + detail::digest(value);
  const AttributeSource* const source = find_source(config.sources, attribute);
  if (source == nullptr || !source->secret) return shown_text(value);
  return usual_value(attribute, value, config.sources).value_or(std::string(value));
}

json::object shown_attributes(const Attributes& attributes, const Config& config) {
  json::object shown;
  for (const auto& [name, value] : detail::Access::data(attributes))
    shown[shown_text(name)] = shown_value(name, value, config);
  return shown;
}

json::object obstacle(std::string_view kind, const std::string& attribute,
                      const std::string& message) {
  return {{"kind", kind}, {"attribute", shown_text(attribute)}, {"message", shown_text(message)}};
}

/// What one reading of a request makes of one rule.
class RuleExplainer {
 public:
  RuleExplainer(const CompiledRule& rule, const Attributes& attributes, const Config& config)
      : rule_(rule), attributes_(attributes), config_(config) {}

  [[nodiscard]] json::object explain(const detail::Amendments& amendments) const {
    const detail::RuleSpec& spec = rule_.spec();
    json::array obstacles = failed_conditions(0);
    for (const std::string& name : spec.key) {
      if (!detail::key_value(attributes_, name))
        obstacles.emplace_back(
            obstacle("missing", name, fmt::format("the key needs {}, which is missing", name)));
    }
    json::object out{{"name", spec.name}, {"applies", obstacles.empty()}};
    if (spec.shadow) out["shadow"] = true;
    if (obstacles.empty()) {
      add_numbers(out, amendments);
    } else {
      out["kept_out_by"] = std::move(obstacles);
    }
    return out;
  }

 private:
  [[nodiscard]] json::array failed_conditions(std::size_t variant) const {
    const detail::RuleSpec& spec = rule_.spec();
    const auto& when = variant == 0 ? spec.base.when : spec.overrides[variant - 1].when;
    json::array obstacles;
    for (std::size_t i = 0; i < when.size(); ++i) {
      if (rule_.variants()[variant].when.holds(i, attributes_)) continue;
      const std::string& name = when[i].attribute;
      const std::string wanted = wanted_by(when[i], config_);
      const auto value = attributes_.find(name);
      obstacles.emplace_back(obstacle(
          value ? "condition" : "missing", name,
          fmt::format("{} is {}, and must match {}", name,
                      value ? in_quotes(shown_value(name, *value, config_)) : "missing", wanted)));
    }
    return obstacles;
  }

  [[nodiscard]] std::string shown_key() const {
    std::vector<std::string> values;
    std::string folded;
    for (const std::string& name : rule_.spec().key)
      values.push_back(
          shown_value(name, *key_value(rule_.spec(), attributes_, name, folded), config_));
    return fmt::to_string(fmt::join(values, ", "));
  }

  void add_numbers(json::object& out, const detail::Amendments& amendments) const {
    const detail::RuleSpec& spec = rule_.spec();
    const std::size_t chosen = resolve_variant(rule_, attributes_);
    const CompiledRule::Variant& variant = rule_.variants()[chosen];
    detail::Check check =
        variant_check(rule_, variant, counter_key(spec, variant.stem, attributes_));
    // A value that cannot be read shows as the whole request's refusal.
    std::ignore = resolve_from_request(rule_, variant, attributes_, check);
    resolve_from_store(rule_, variant, amendments, check);
    out["key"] = shown_key();
    out["unit"] = spec.unit;
    add_quota(out, check.claim.quota);
    out["limit_source"] = chosen == 0 ? "rule" : "override";
    if (check.label.source == detail::LimitSource::request) out["limit_source"] = "limit_from";
    if (check.label.source == detail::LimitSource::stored) out["limit_source"] = "stored";
    if (check.label.credit > 0) out["credit"] = check.label.credit;
    if (spec.limit_from && !attributes_.find(*spec.limit_from))
      out["lacks_limit_from"] = *spec.limit_from;
    if (!spec.overrides.empty()) add_overrides(out, chosen);
  }

  void add_overrides(json::object& out, std::size_t chosen) const {
    const std::size_t count = rule_.spec().overrides.size();
    json::array overrides;
    for (std::size_t variant = 1; variant <= count; ++variant) {
      if (variant > kMostOverridesShown && variant != chosen) continue;
      json::object entry{{"index", variant - 1}, {"applies", variant == chosen}};
      if (variant != chosen) {
        json::array obstacles = failed_conditions(variant);
        if (obstacles.empty()) {
          obstacles.emplace_back(
              json::object{{"kind", "earlier"},
                           {"message", fmt::format("overrides[{}] comes first", chosen - 1)}});
        }
        entry["kept_out_by"] = std::move(obstacles);
      }
      overrides.emplace_back(std::move(entry));
    }
    if (count > overrides.size()) out["overrides_not_shown"] = count - overrides.size();
    out["overrides"] = std::move(overrides);
  }

  const CompiledRule& rule_;
  const Attributes& attributes_;
  const Config& config_;
};

std::optional<std::string> find_refusal(const Question& question, const Config& config,
                                        const detail::Amendments& amendments) {
  try {
    const detail::Checks checks =
        match_any_request(question.attributes, question.target, config, amendments);
    const std::string_view via = question.attributes.find("via").value_or("");
    if (via != "auth" && via != "envoy") return std::nullopt;
    const auto* const found = std::ranges::find_if(checks, [&](const detail::Check& check) {
      return !check.claim.shadow && needs_settling(check, via == "envoy");
    });
    if (found == checks.end()) return std::nullopt;
    return "500: " + complaint_of_settling(*found, via);
  } catch (const Refusal& refusal) {
    return fmt::format("{}: {}", refusal.status, refusal.what());
  }
}

/// A rule applies if it does under any reading, and then with the lowest limit.
bool outranks(const json::object& other, const json::object& best) {
  return other.contains("limit") &&
         (!best.contains("limit") || other.at("limit").as_int64() < best.at("limit").as_int64());
}

}  // namespace

json::object explain(const Question& question, const Config& config,
                     const detail::Amendments& amendments) {
  json::object out{{"attributes", shown_attributes(question.attributes, config)}};
  if (const auto refusal =
          question.refusal ? question.refusal : find_refusal(question, config, amendments))
    out["refusal"] = shown_text(*refusal);
  json::array rules;
  const std::vector<Attributes> others =
      other_readings(question.attributes, question.target, config);
  for (const CompiledRule& rule : config.compiled->rules()) {
    if (question.refusal) break;
    json::object best = RuleExplainer(rule, question.attributes, config).explain(amendments);
    for (const Attributes& reading : others) {
      json::object other = RuleExplainer(rule, reading, config).explain(amendments);
      other["path"] = shown_text(reading.find("path").value_or(""));
      if (outranks(other, best)) best = std::move(other);
    }
    rules.emplace_back(std::move(best));
  }
  out["rules"] = std::move(rules);
  return out;
}

}  // namespace sluice::server
