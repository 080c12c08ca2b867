#include "server/config/config.h"

#include <re2/re2.h>

#include "rules/yaml_file.h"
#include "server/config/condition_warnings.h"
#include "server/config/jwt.h"
#include "server/config/proxy_warnings.h"
#include "server/config/rule_sources.h"
#include "server/config/usual_forms.h"

namespace sluice::server {
namespace {

using detail::Words;
using detail::YamlField;

DenialStyle read_denial(const YamlField& section) {
  DenialStyle style;
  std::optional<std::string> type;
  for (const auto& [name, value] : section.fields(Words<3>{"status", "body", "content_type"})) {
    if (name == "status") style.status = static_cast<int>(read_between(value, 400, 599));
    if (name == "body") style.body = value.text();
    if (name == "content_type") type = value.text();
    if (name == "content_type" && !RE2::FullMatch(*type, "[!-~]+/[ -~]+"))
      value.fail("must be a media type, like text/html");
  }
  if (type && !style.body) section.fail_below("body", "is missing, though content_type is given");
  style.content_type = type.value_or(
      style.body && style.body->starts_with('{') ? "application/json" : style.content_type);
  return style;
}

std::shared_ptr<const JwtPolicy> read_policy(const YamlField& section,
                                             const std::filesystem::path& file,
                                             const JwtPolicy* earlier,
                                             std::vector<std::string>& warnings) {
  auto policy = std::make_shared<JwtPolicy>(read_jwt(section, file.parent_path(), warnings));
  if (earlier != nullptr && earlier->jwks_url == policy->jwks_url &&
      earlier->algorithm == policy->algorithm)
    policy->fetched = earlier->fetched;
  return policy;
}

/// A client must not be able to state what only its credential should prove.
void check_sources(const Config& config, const YamlField& root) {
  for (const AttributeSource& source : config.sources) {
    const std::string field = "attributes." + source.attribute;
    if (source.kind == AttributeSource::Kind::claim) {
      if (!config.jwt) root.fail_below(field, "is a claim, so the file needs a jwt section");
      continue;
    }
    if (config.api_keys && config.api_keys->grants(source.attribute)) {
      root.fail_below(field, "also comes from api_keys, and a client could forge it; rename one");
    }
  }
}

void read_proxy_sections(Config& config, const YamlField::Named& sections,
                         const std::optional<std::filesystem::path>& key_folder) {
  WhenReader whens{.sources = config.sources};
  for (const auto& [name, section] : sections) {
    if (section.is_null() || (name != "proxy" && name != "prices" && name != "upstreams")) continue;
    config.is_for_proxy = true;
    if (name == "proxy") config.proxy = read_proxy(section);
    if (name == "prices") config.prices = read_prices(section, whens);
    if (name != "upstreams") continue;
    config.upstreams = read_upstreams(section, whens, key_folder);
    if (config.declares(kUpstreamAttribute))
      section.fail("sets the attribute \"upstream\", which the file declares too; rename that one");
  }
}

void note_what_is_used(Config& config) {
  const auto add = [&](const When& when) {
    for (const detail::ConditionSpec& condition : when.specs)
      config.attributes_used.insert(condition.attribute);
  };
  for (const PriceEntry& entry : config.prices) add(entry.when);
  for (const UpstreamPtr& upstream : config.upstreams.entries) add(*upstream->when);
  config.depends_on_model = config.attributes_used.contains("model");
  for (const detail::CompiledRule& rule : config.compiled->rules()) {
    std::set<std::string> attributes = attributes_of(rule.spec());
    if (may_apply_via(rule, "proxy")) {
      config.has_budgets = config.has_budgets || is_model_unit(rule.spec().unit);
      config.depends_on_model = config.depends_on_model || attributes.contains("model");
    }
    config.attributes_used.merge(attributes);
    for (const auto& name : {rule.spec().limit_from, rule.spec().anchor_from}) {
      if (name) config.number_attributes.insert(*name);
    }
  }
}

}  // namespace

bool Config::declares(std::string_view attribute) const {
  return find_source(sources, attribute) != nullptr || (api_keys && api_keys->grants(attribute));
}

bool Config::supplies(std::string_view via, std::string_view attribute) const {
  if (std::ranges::count(kSupplied, attribute) > 0 || declares(attribute)) return true;
  return via == "proxy" && (attribute == "api_key" || (attribute == "model" && proxy.models) ||
                            (attribute == kUpstreamAttribute && !upstreams.entries.empty()));
}

ConfigPtr load_config(const std::filesystem::path& file, const JwtPolicy* earlier) {
  return parse_config(detail::read_small_file(file), file, Credentials::read, earlier);
}

ConfigPtr parse_config(std::string_view yaml, const std::filesystem::path& file,
                       Credentials credentials, const JwtPolicy* earlier) {
  detail::YamlSource source{.name = file.string()};
  const YamlField root = detail::only_document(yaml, source);
  auto config = std::make_shared<Config>();
  const YamlField::Named sections =
      root.is_map() ? root.fields(detail::kSections) : YamlField::Named();
  if (const YamlField* declared = find_field(sections, "attributes");
      declared != nullptr && !declared->is_null())
    config->sources = read_sources(*declared);
  detail::RulesSection rules =
      detail::read_rules(root, [&](auto& when) { add_usual_forms(when, config->sources); });
  config->rules = std::move(rules.rules);
  config->compiled = std::move(rules.compiled);
  config->warnings = std::move(rules.warnings);
  for (const auto& [name, section] : sections) {
    // An empty list of keys must not open the door.
    if (name == "api_keys" || name == "jwt" ? credentials == Credentials::skip : section.is_null())
      continue;
    if (name == "api_keys") config->api_keys = read_api_keys(section);
    if (name == "jwt") config->jwt = read_policy(section, file, earlier, config->warnings);
    if (name == "ipv6_prefix")
      config->ipv6_prefix = static_cast<int>(read_between(section, 1, 128));
    if (name == "denial") config->denial = read_denial(section);
  }
  read_proxy_sections(
      *config, sections,
      credentials == Credentials::read ? std::optional(file.parent_path()) : std::nullopt);
  note_what_is_used(*config);
  if (credentials == Credentials::read) check_sources(*config, root);
  check_rule_sources(*config, root);
  // Without its keys, it is not known which attributes they grant.
  if (config->api_keys || find_field(sections, "api_keys") == nullptr)
    add_condition_warnings(*config, source.name, rules.places);
  config->hook_warnings = find_absent_attributes(*config, "auth", rules.places);
  config->proxy_warnings = find_proxy_warnings(*config, rules.places);
  config->key_files = config->upstreams.key_files;
  if (config->jwt) std::ranges::copy(config->jwt->key_files, std::back_inserter(config->key_files));
  config->requires_credential =
      (config->jwt && config->jwt->required) || (config->api_keys && config->api_keys->required);
  return config;
}

}  // namespace sluice::server
