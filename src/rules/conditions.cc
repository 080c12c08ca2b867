#include "rules/conditions.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <memory>

#include "rules/network.h"
#include "sluice/error.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

using Test = Conditions::Test;
using Value = std::optional<std::string_view>;
using Kind = MatchSpec::Kind;

Test compile(const MatchSpec& spec, const std::string& field, RegexPool& regexes);

Test regex_test(std::shared_ptr<const RE2> compiled) {
  return [regex = std::move(compiled)](Value value) {
    if (!value || is_utf8(*value)) return value && RE2::PartialMatch(*value, *regex);
    std::string text(*value);
    std::ranges::replace_if(text, [](unsigned char byte) { return byte >= 0x80; }, '?');
    return RE2::PartialMatch(text, *regex);
  };
}

Test compile_cidr(const std::string& text, const std::string& field) {
  const std::optional<Network> network = Network::parse(text);
  if (!network) {
    throw ConfigError(field, fmt::format("{} is not a network; write it like 10.0.0.0/8 or "
                                         "2001:db8::/32",
                                         in_quotes(text)));
  }
  return [network = *network](Value value) { return value && network.contains(*value); };
}

Test compile_list(const MatchSpec& spec, const std::string& field, RegexPool& regexes) {
  if (spec.parts.empty()) throw ConfigError(field, "is empty; give at least one value");
  // A long list of plain values, such as tenants, costs one look-up.
  absl::flat_hash_set<std::string> values;
  std::vector<Test> tests;
  for (const MatchSpec& part : spec.parts) {
    if (spec.kind == Kind::any_of && part.kind == Kind::equals) {
      values.insert(part.text);
    } else {
      tests.push_back(compile(part, field, regexes));
    }
  }
  return [all = spec.kind == Kind::all_of, values = std::move(values),
          tests = std::move(tests)](Value value) {
    const auto passes = [&](const Test& test) { return test(value); };
    if (all) return std::ranges::all_of(tests, passes);
    return (value && values.contains(absl::string_view(value->data(), value->size()))) ||
           std::ranges::any_of(tests, passes);
  };
}

Test compile(const MatchSpec& spec, const std::string& field, RegexPool& regexes) {
  switch (spec.kind) {
    case Kind::equals:
      return [text = spec.text](Value value) { return value == text; };
    case Kind::prefix:
      return [text = spec.text](Value value) { return value && value->starts_with(text); };
    case Kind::regex:
      return regex_test(regexes.compile(spec.text, field));
    case Kind::cidr:
      return compile_cidr(spec.text, field);
    case Kind::negate:
      return [test = compile(spec.parts.front(), field, regexes)](Value value) {
        return !test(value);
      };
    case Kind::any_of:
    case Kind::all_of:
      break;
  }
  return compile_list(spec, field, regexes);
}

}  // namespace

Conditions::Conditions(const std::vector<ConditionSpec>& specs, const std::string& field,
                       RegexPool& regexes) {
  for (const ConditionSpec& spec : specs) {
    tests_.emplace_back(spec.attribute, compile(spec.match, field + "." + spec.attribute, regexes));
  }
}

bool Conditions::hold_for(const Attributes& attributes) const {
  return std::ranges::all_of(
      tests_, [&](const auto& test) { return test.second(attributes.find(test.first)); });
}

std::optional<bool> Conditions::hold_given(const Attributes& known) const {
  std::optional<bool> holds = true;
  for (const auto& [attribute, test] : tests_) {
    const Value value = known.find(attribute);
    if (value && !test(value)) return false;
    if (!value) holds.reset();
  }
  return holds;
}

}  // namespace sluice::detail
