#include "server/config/config.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include "rules/scalars.h"
#include "rules/yaml_file.h"
#include "server/config/jwt.h"
#include "server/config/rule_sources.h"

namespace sluice::server {
namespace {

using detail::Words;
using detail::YamlField;

std::int64_t read_between(const YamlField& field, std::int64_t least, std::int64_t most) {
  const std::int64_t value = field.parsed(detail::parse_amount);
  if (value < least || value > most) field.fail(fmt::format("must be from {} to {}", least, most));
  return value;
}

double read_ratio(const YamlField& field) {
  double value = 0;
  if (absl::SimpleAtod(field.text(), &value) && value >= 0.1 && value <= 100) return value;
  field.fail("must be a number from 0.1 to 100, like 3.5");
}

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

ProxyPolicy read_proxy(const YamlField& section) {
  constexpr std::int64_t kMostTokens = 1'000'000'000;
  ProxyPolicy policy;
  for (const auto& [name, value] : section.fields(
           Words<8>{"models", "ask_for_usage", "file_tokens", "max_wait", "ascii_per_token",
                    "tokens_per_character", "media_tokens", "default_output_tokens"})) {
    if (name == "models") policy.models = value.parsed(detail::parse_flag);
    if (name == "ask_for_usage") policy.ask_for_usage = value.parsed(detail::parse_flag);
    if (name == "file_tokens") policy.file_tokens = read_between(value, 0, kMostTokens);
    if (name == "max_wait") policy.max_wait = value.parsed(detail::parse_duration);
    if (policy.max_wait > std::chrono::hours(1)) value.fail("must be at most 1h");
    if (name == "ascii_per_token") policy.ascii_per_token = read_ratio(value);
    if (name == "tokens_per_character") policy.tokens_per_character = read_ratio(value);
    if (name == "media_tokens") policy.media_tokens = read_between(value, 0, kMostTokens);
    if (name == "default_output_tokens")
      policy.default_output_tokens = read_between(value, 0, kMostTokens);
  }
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
    const auto grants_it = [&](const auto& entry) {
      return source.attribute == "api_key" ||
             std::ranges::count(entry.second, source.attribute,
                                &ApiKeys::Grants::value_type::first) > 0;
    };
    if (config.api_keys && std::ranges::any_of(config.api_keys->table, grants_it)) {
      root.fail_below(field, "also comes from api_keys, and a client could forge it; rename one");
    }
  }
}

}  // namespace

ConfigPtr load_config(const std::filesystem::path& file) {
  return parse_config(detail::read_small_file(file), file, Credentials::read);
}

ConfigPtr parse_config(std::string_view yaml, const std::filesystem::path& file,
                       Credentials credentials) {
  detail::YamlSource source{.name = file.string()};
  const YamlField root = detail::only_document(yaml, source);
  auto config = std::make_shared<Config>();
  detail::RulesSection rules = detail::read_rules(root);
  config->rules = std::move(rules.rules);
  config->compiled = std::move(rules.compiled);
  config->warnings = std::move(rules.warnings);
  for (const detail::CompiledRule& rule : config->compiled->rules())
    config->attributes_used.merge(attributes_of(rule.spec()));
  for (const auto& [name, section] : root.fields(detail::kSections)) {
    // An empty list of keys must not open the door.
    if (name == "api_keys" || name == "jwt" ? credentials == Credentials::skip : section.is_null())
      continue;
    if (name == "attributes") config->sources = read_sources(section);
    if (name == "api_keys") config->api_keys = read_api_keys(section);
    if (name == "jwt")
      config->jwt = std::make_shared<JwtPolicy>(read_jwt(section, file.parent_path()));
    if (name == "ipv6_prefix")
      config->ipv6_prefix = static_cast<int>(read_between(section, 1, 128));
    if (name == "denial") config->denial = read_denial(section);
    if (name == "proxy") config->proxy = read_proxy(section);
  }
  if (credentials == Credentials::read) check_sources(*config, root);
  check_rule_sources(*config, root);
  if (config->jwt) config->key_files = config->jwt->key_files;
  config->requires_credential =
      (config->jwt && config->jwt->required) || (config->api_keys && config->api_keys->required);
  return config;
}

}  // namespace sluice::server
