#include "sluice/rules_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "rules/bounds.h"
#include "rules/names.h"
#include "rules/rule_set.h"
#include "rules/scalars.h"
#include "rules/warnings.h"
#include "rules/yaml_field.h"
#include "rules/yaml_file.h"
#include "sluice/error.h"
#include "support/access.h"

namespace sluice::detail {
namespace {

using Kind = MatchSpec::Kind;

constexpr Words<7> kOverrideFields = {"when",     "limit", "window", "burst",
                                      "max_wait", "queue", "lease"};
constexpr Words<29> kRuleFields = {"name",        "algorithm",        "key",         "when",
                                   "limit",       "window",           "overrides",   "unit",
                                   "count",       "missing",          "shadow",      "on_failure",
                                   "align",       "timezone",         "buckets",     "strict",
                                   "burst",       "max_wait",         "queue",       "lease",
                                   "local",       "shards",           "ignore_case", "limit_from",
                                   "anchor_from", "clear_on_success", "block",       "fair",
                                   "adapt"};

Amount read_amount(const YamlField& field, std::string_view unit) {
  return field.parsed([unit](std::string_view text) { return parse_amount_of(unit, text); });
}

MatchSpec read_match(const YamlField& field, Kind kind = Kind::equals) {
  if (field.is_list()) {
    MatchSpec any{.kind = Kind::any_of};
    for (const YamlField& item : field.items()) any.parts.push_back(read_match(item, kind));
    return any;
  }
  // YAML spells a boolean three ways, and an attribute only one.
  if (kind == Kind::equals && !field.is_map() &&
      std::ranges::count(Words<4>{"True", "TRUE", "False", "FALSE"}, field.text()) > 0) {
    return {.kind = Kind::any_of,
            .parts = {{.text = field.text()}, {.text = as_keyword(field.text())}}};
  }
  if (!field.is_map() || kind != Kind::equals) return {.kind = kind, .text = field.text()};
  MatchSpec all{.kind = Kind::all_of};
  for (const auto& [name, value] :
       field.fields(Words<5>{"prefix", "route", "regex", "cidr", "not"})) {
    if (name == "prefix") all.parts.push_back(read_match(value, Kind::prefix));
    if (name == "route") all.parts.push_back(read_match(value, Kind::route));
    if (name == "regex") all.parts.push_back(read_match(value, Kind::regex));
    if (name == "cidr") all.parts.push_back(read_match(value, Kind::cidr));
    if (name == "not") all.parts.push_back({.kind = Kind::negate, .parts = {read_match(value)}});
  }
  return all;
}

void read_number(OverrideSpec& spec, std::string_view unit, std::string_view name,
                 const YamlField& value) {
  if (name == "limit") spec.limit = read_amount(value, unit);
  if (name == "window") spec.window = value.parsed(parse_window);
  if (name == "burst") spec.burst = read_amount(value, unit);
  if (name == "max_wait") spec.max_wait = value.parsed(parse_duration);
  if (name == "queue") spec.queue = read_amount(value, unit);
  if (name == "lease") spec.lease = value.parsed(parse_duration);
  if (name == "when") spec.when = read_conditions(value);
}

std::vector<OverrideSpec> read_overrides(const YamlField& field, std::string_view unit) {
  std::vector<OverrideSpec> overrides;
  for (const YamlField& item : field.items()) {
    OverrideSpec& spec = overrides.emplace_back();
    for (const auto& [name, value] : item.fields(kOverrideFields))
      read_number(spec, unit, name, value);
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
      // That is enough for the rule to be refused.
      if (key.size() > kMaxAttributes) return key;
    }
  }
  return key;
}

std::string read_unit(const YamlField::Named& fields) {
  const YamlField* const field = find_field(fields, "unit");
  if (field == nullptr) return std::string(kRequests);
  const std::string unit = field->text();
  std::string keyword = as_keyword(unit);
  constexpr Words<4> kBuiltIn = {kRequests, "tokens", "input_tokens", "output_tokens"};
  if (keyword == "request") field->fail("would count nothing; did you mean \"requests\"?");
  // "Money" may be a unit of the author's own, whose counters must stay, unless the limit says so.
  const YamlField* const limit = find_field(fields, "limit");
  if (keyword == kMoney && limit != nullptr && has_currency_sign(limit->text())) return keyword;
  return std::ranges::find(kBuiltIn, keyword) != kBuiltIn.end() ? keyword : unit;
}

/// The flag that a value spells, unless it has a number.
std::optional<bool> read_switch(const YamlField& field) {
  const bool number = field.text().find_first_of("0123456789") != std::string::npos;
  return number ? std::nullopt : std::optional(field.parsed(parse_flag));
}

LocalSpec::Guard read_guard(const YamlField& field, std::string_view unit) {
  LocalSpec::Guard guard;
  for (const auto& [name, value] : field.fields(Words<2>{"limit", "window"})) {
    if (name == "limit") guard.limit = read_amount(value, unit);
    if (name == "window") guard.window = value.parsed(parse_duration);
  }
  return guard;
}

LocalSpec read_local(const YamlField& field, std::string_view unit) {
  const auto usual_span = [](bool on) { return std::chrono::seconds(on ? 1 : 0); };
  if (!field.is_map()) {
    const bool on = field.parsed(parse_flag);
    return {.denials = usual_span(on), .prefetch = on};
  }
  LocalSpec local;
  for (const auto& [name, value] : field.fields(Words<3>{"guard", "denials", "prefetch"})) {
    if (name == "guard") {
      local.guard = read_guard(value, unit);
      continue;
    }
    const std::optional<bool> on = read_switch(value);
    if (name == "denials") local.denials = on ? usual_span(*on) : value.parsed(parse_duration);
    if (name == "prefetch") local.prefetch = on.value_or(true);
    if (name == "prefetch" && !on) local.most_prefetched = read_amount(value, unit);
  }
  return local;
}

std::vector<std::chrono::milliseconds> read_steps(const YamlField& field) {
  std::vector<std::chrono::milliseconds> steps;
  for (const YamlField& item : field.items()) steps.push_back(item.parsed(parse_duration));
  return steps;
}

FairSpec read_fair(const YamlField& field) {
  if (!field.is_map()) {
    const std::string by = field.text();
    if (std::ranges::count(Words<6>{"true", "false", "yes", "no", "on", "off"}, as_keyword(by)) > 0)
      field.fail("must name the attribute whose values share the limit, like fair: team");
    if (by.find(',') != std::string::npos) field.fail("takes one attribute, like fair: team");
    return {.by = by};
  }
  FairSpec fair;
  for (const auto& [name, value] : field.fields(Words<3>{"by", "weights", "headroom"})) {
    if (name == "by") fair.by = value.text();
    if (name == "headroom") fair.headroom = value.parsed(parse_fraction);
    if (name != "weights" || value.is_null()) continue;
    for (const auto& [member, weight] : value.entries())
      fair.weights.emplace_back(member, weight.parsed(parse_weight));
  }
  return fair;
}

std::optional<AdaptSpec> read_adapt(const YamlField& field, std::string_view unit) {
  if (!field.is_map()) return field.parsed(parse_flag) ? std::optional(AdaptSpec()) : std::nullopt;
  AdaptSpec adapt;
  for (const auto& [name, value] : field.fields(Words<1>{"floor"}))
    adapt.floor = read_amount(value, unit);
  return adapt;
}

void read_option(RuleSpec& spec, std::string_view name, const YamlField& value) {
  if (name == "name") spec.name = value.text();
  if (name == "key") spec.key = read_key(value);
  if (name == "overrides") spec.overrides = read_overrides(value, spec.unit);
  if (name == "shadow") spec.shadow = value.parsed(parse_flag);
  if (name == "timezone") spec.timezone = value.text();
  if (name == "buckets") spec.buckets = value.parsed(parse_amount);
  if (name == "strict") spec.strict = value.parsed(parse_flag);
  if (name == "local") spec.local = read_local(value, spec.unit);
  if (name == "shards") spec.shards = value.parsed(parse_amount);
  if (name == "ignore_case") spec.ignore_case = read_key(value);
  if (name == "limit_from") spec.limit_from = value.text();
  if (name == "anchor_from") spec.anchor_from = value.text();
  if (name == "clear_on_success") spec.clear_on_success = value.parsed(parse_flag);
  if (name == "block") spec.block = read_steps(value);
  if (name == "algorithm")
    spec.algorithm = static_cast<Algorithm>(value.choice(kAlgorithmNames) + 1);
  if (name == "align")
    spec.align = static_cast<Align>(value.choice(Words<2>{"clock", "first_request"}));
  if (name == "missing")
    spec.missing = static_cast<Missing>(value.choice(Words<2>{"skip", "reject"}));
  if (name == "count") {
    spec.count =
        static_cast<Count>(value.choice(Words<4>{"admitted", "attempts", "successes", "failures"}));
  }
  if (name == "on_failure") {
    spec.policy.on_failure =
        static_cast<OnFailure>(value.choice(Words<3>{"local", "deny", "allow"}));
  }
}

RuleSpec read_rule(const YamlField& field) {
  RuleSpec spec;
  const YamlField::Named fields = field.fields(kRuleFields);
  required_field(field, fields, "name", "api");
  required_field(field, fields, "algorithm", "token_bucket");
  spec.unit = read_unit(fields);
  for (const auto& [name, value] : fields) {
    read_option(spec, name, value);
    if (name == "fair") spec.fair = read_fair(value);
    if (name == "adapt") spec.adapt = read_adapt(value, spec.unit);
    read_number(spec.base, spec.unit, name, value);
  }
  return spec;
}

/// "limit: 500" is far more likely to mean $500 than a twentieth of a cent.
void warn_of_bare_money(const YamlField::Named& fields, std::vector<std::string>& warnings) {
  const YamlField* const limit = find_field(fields, "limit");
  const Amount amount =
      limit == nullptr || has_currency_sign(limit->text()) ? 0 : limit->parsed(parse_amount);
  if (amount > 0 && amount < kMillionths) {
    warnings.push_back(fmt::format(
        "{0}: limit: money counts millionths, so {1} is less than $1; for more, write ${1}",
        limit->place(), amount));
  }
  if (const YamlField* overrides = find_field(fields, "overrides")) {
    for (const YamlField& item : overrides->items())
      warn_of_bare_money(item.fields(kOverrideFields), warnings);
  }
}

}  // namespace

std::vector<ConditionSpec> read_conditions(const YamlField& field) {
  std::vector<ConditionSpec> conditions;
  if (field.is_null()) return conditions;
  for (const auto& [attribute, match] : field.entries())
    conditions.push_back(
        {.attribute = attribute, .match = read_match(match), .line = match.line()});
  return conditions;
}

RulesSection read_rules(const YamlField& root,
                        const std::function<void(std::vector<ConditionSpec>&)>& prepare) {
  const YamlField::Named top = root.is_map() ? root.fields(kSections) : YamlField::Named();
  const YamlField* const section = find_field(top, "rules");
  if (section == nullptr || section->is_null()) {
    root.fail("there are no rules; start the file with \"rules:\" and list them below it");
  }
  RulesSection read;
  RuleSet::Builder builder(RegexPool::Cost::capped);
  for (const YamlField& item : section->items()) {
    RuleSpec spec = read_rule(item);
    if (prepare) {
      prepare(spec.base.when);
      for (OverrideSpec& numbers : spec.overrides) prepare(numbers.when);
    }
    try {
      builder.add(spec);
    } catch (const ConfigError& error) {
      item.fail_below(error.field(), error.what());
    }
    if (spec.unit == kMoney && find_field(top, "prices") != nullptr)
      warn_of_bare_money(item.fields(kRuleFields), read.warnings);
    read.rules.push_back(Access::make<Rule>(std::move(spec)));
    read.places.push_back(item.place());
  }
  read.compiled = std::make_shared<const RuleSet>(std::move(builder).finish());
  for (const RuleWarning& warning : find_warnings(*read.compiled))
    read.warnings.push_back(read.places[warning.rule] + ": " + warning.message);
  return read;
}

}  // namespace sluice::detail

namespace sluice {

std::vector<Rule> parse_rules(std::string_view yaml, std::string_view source) {
  detail::YamlSource origin{.name = std::string(source)};
  return detail::read_rules(detail::only_document(yaml, origin)).rules;
}

std::vector<Rule> load_rules(const std::filesystem::path& file) {
  return parse_rules(detail::read_small_file(file), file.string());
}

}  // namespace sluice
