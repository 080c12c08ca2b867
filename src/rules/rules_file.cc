#include "sluice/rules_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "rules/names.h"
#include "rules/rule_set.h"
#include "rules/scalars.h"
#include "rules/yaml_field.h"
#include "sluice/error.h"
#include "support/access.h"

namespace sluice::detail {
namespace {

using Kind = MatchSpec::Kind;
template <std::size_t N>
using Words = std::array<std::string_view, N>;

constexpr std::size_t kMaxFileBytes = std::size_t{4} << 20;

constexpr Words<7> kOverrideFields = {"when",     "limit", "window", "burst",
                                      "max_wait", "queue", "lease"};
constexpr Words<20> kRuleFields = {"name",   "algorithm",  "key",      "when",     "limit",
                                   "window", "overrides",  "unit",     "count",    "missing",
                                   "shadow", "on_failure", "align",    "timezone", "buckets",
                                   "strict", "burst",      "max_wait", "queue",    "lease"};

MatchSpec read_match(const YamlField& field, Kind kind = Kind::equals) {
  if (field.is_list()) {
    MatchSpec any{.kind = Kind::any_of};
    for (const YamlField& item : field.items()) any.parts.push_back(read_match(item, kind));
    return any;
  }
  if (!field.is_map() || kind != Kind::equals) return {.kind = kind, .text = field.text()};
  MatchSpec all{.kind = Kind::all_of};
  for (const auto& [name, value] : field.fields(Words<4>{"prefix", "regex", "cidr", "not"})) {
    if (name == "prefix") all.parts.push_back(read_match(value, Kind::prefix));
    if (name == "regex") all.parts.push_back(read_match(value, Kind::regex));
    if (name == "cidr") all.parts.push_back(read_match(value, Kind::cidr));
    if (name == "not") all.parts.push_back({.kind = Kind::negate, .parts = {read_match(value)}});
  }
  return all;
}

void read_number(OverrideSpec& spec, std::string_view name, const YamlField& value) {
  if (name == "limit") spec.limit = value.parsed(parse_amount);
  if (name == "window") spec.window = value.parsed(parse_window);
  if (name == "burst") spec.burst = value.parsed(parse_amount);
  if (name == "max_wait") spec.max_wait = value.parsed(parse_duration);
  if (name == "queue") spec.queue = value.parsed(parse_amount);
  if (name == "lease") spec.lease = value.parsed(parse_duration);
  if (name == "when" && !value.is_null()) {
    for (const auto& [attribute, match] : value.entries()) {
      spec.when.push_back({.attribute = attribute, .match = read_match(match)});
    }
  }
}

std::vector<OverrideSpec> read_overrides(const YamlField& field) {
  std::vector<OverrideSpec> overrides;
  for (const YamlField& item : field.items()) {
    OverrideSpec& spec = overrides.emplace_back();
    for (const auto& [name, value] : item.fields(kOverrideFields)) read_number(spec, name, value);
  }
  return overrides;
}

// "key: tenant, model" is one YAML string, but it can only mean two attributes.
std::vector<std::string> read_key(const YamlField& field) {
  std::vector<std::string> key;
  for (const YamlField& item : field.items()) {
    const std::string text = item.text();
    for (const absl::string_view attribute : absl::StrSplit(text, ',')) {
      key.emplace_back(absl::StripAsciiWhitespace(attribute));
    }
  }
  return key;
}

std::string read_unit(const YamlField& field) {
  const std::string unit = field.text();
  const std::string keyword = as_keyword(unit);
  constexpr Words<4> kBuiltIn = {kRequests, "tokens", "input_tokens", "output_tokens"};
  if (keyword == "request") field.fail("would count nothing; did you mean \"requests\"?");
  return std::ranges::find(kBuiltIn, keyword) != kBuiltIn.end() ? keyword : unit;
}

void read_option(RuleSpec& spec, std::string_view name, const YamlField& value) {
  if (name == "name") spec.name = value.text();
  if (name == "key") spec.key = read_key(value);
  if (name == "overrides") spec.overrides = read_overrides(value);
  if (name == "unit") spec.unit = read_unit(value);
  if (name == "shadow") spec.shadow = value.parsed(parse_flag);
  if (name == "timezone") spec.timezone = value.text();
  if (name == "buckets") spec.buckets = value.parsed(parse_amount);
  if (name == "strict") spec.strict = value.parsed(parse_flag);
  if (name == "algorithm")
    spec.algorithm = static_cast<Algorithm>(value.choice(kAlgorithmNames) + 1);
  if (name == "align")
    spec.align = static_cast<Align>(value.choice(Words<2>{"clock", "first_request"}));
  if (name == "missing")
    spec.missing = static_cast<Missing>(value.choice(Words<2>{"skip", "reject"}));
  if (name == "count") {
    spec.count = static_cast<Count>(value.choice(Words<3>{"admitted", "attempts", "successes"}));
  }
  if (name == "on_failure") {
    spec.on_failure = static_cast<OnFailure>(value.choice(Words<3>{"local", "deny", "allow"}));
  }
}

RuleSpec read_rule(const YamlField& field) {
  RuleSpec spec;
  const YamlField::Named fields = field.fields(kRuleFields);
  const auto require = [&](const std::string& name, std::string_view example) {
    if (std::ranges::count(fields, name, &YamlField::Named::value_type::first) > 0) return;
    field.fail_below(name, fmt::format("is missing; add one, like {}: {}", name, example));
  };
  require("name", "api");
  require("algorithm", "token_bucket");
  for (const auto& [name, value] : fields) {
    read_option(spec, name, value);
    read_number(spec.base, name, value);
  }
  return spec;
}

std::vector<Rule> read_rules(const YamlField& root) {
  const YamlField::Named top = root.is_map() ? root.fields(Words<1>{"rules"}) : YamlField::Named();
  if (top.empty() || top.front().second.is_null()) {
    root.fail("there are no rules; start the file with \"rules:\" and list them below it");
  }
  std::vector<Rule> rules;
  RuleSet checked;
  for (const YamlField& item : top.front().second.items()) {
    RuleSpec spec = read_rule(item);
    try {
      checked.add(spec);
    } catch (const ConfigError& error) {
      item.fail_below(error.field(), error.what());
    }
    rules.push_back(Access::make<Rule>(std::move(spec)));
  }
  return rules;
}

YAML::Node only_document(std::string_view yaml, std::string_view source) {
  const auto refuse = [&](const YAML::Mark& mark, std::string_view message) {
    return ConfigError("", fmt::format("{}:{}: {}", source, mark.line + 1, message));
  };
  try {
    std::optional<YAML::Node> found;
    for (const YAML::Node& document : YAML::LoadAll(std::string(yaml))) {
      if (document.IsNull()) continue;
      if (found) throw refuse(document.Mark(), "a second document starts here; keep only one");
      found = document;
    }
    return found.value_or(YAML::Node());
  } catch (const YAML::DeepRecursion& error) {
    throw refuse(error.mark, "the file is nested too deeply");
  } catch (const YAML::Exception& error) {
    throw refuse(error.mark, fmt::format("this is not valid YAML: {}; check brackets and quotes, "
                                         "and indent with spaces, not tabs",
                                         error.msg));
  }
}

}  // namespace
}  // namespace sluice::detail

namespace sluice {

std::vector<Rule> parse_rules(std::string_view yaml, std::string_view source) {
  if (yaml.size() > detail::kMaxFileBytes) {
    throw ConfigError("", fmt::format("{}: a rules file may have at most 4 MiB", source));
  }
  detail::YamlSource origin{.name = std::string(source)};
  return detail::read_rules({origin, detail::only_document(yaml, source)});
}

std::vector<Rule> load_rules(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string yaml(detail::kMaxFileBytes + 1, '\0');
  stream.read(yaml.data(), std::ssize(yaml));
  if (!stream.is_open() || stream.bad()) {
    throw ConfigError("", fmt::format("{}: cannot read the file: {}", file.string(),
                                      std::generic_category().message(errno)));
  }
  yaml.resize(static_cast<std::size_t>(stream.gcount()));
  return parse_rules(yaml, file.string());
}

}  // namespace sluice
