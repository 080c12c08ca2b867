#include "rules/conditions.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <memory>

#include "rules/network.h"
#include "rules/route.h"
#include "sluice/error.h"
#include "support/access.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

using Test = Conditions::Test;
using Given = Conditions::Given;
using Kind = MatchSpec::Kind;

Test compile(const MatchSpec& spec, const std::string& field, RegexPool& regexes);

template <typename Passes>
Test any_value(Passes passes) {
  return [passes = std::move(passes)](const Given& given) {
    return std::ranges::any_of(given.values, std::cref(passes));
  };
}

Test regex_test(std::shared_ptr<const RE2> compiled) {
  return any_value([regex = std::move(compiled)](std::string_view value) {
    if (is_utf8(value)) return RE2::PartialMatch(value, *regex);
    std::string text(value);
    std::ranges::replace_if(text, [](unsigned char byte) { return byte >= 0x80; }, '?');
    return RE2::PartialMatch(text, *regex);
  });
}

Test compile_cidr(const std::string& text, const std::string& field) {
  const std::optional<Network> network = Network::parse(text);
  if (!network) {
    throw ConfigError(field, fmt::format("{} is not a network; write it like 10.0.0.0/8 or "
                                         "2001:db8::/32",
                                         in_quotes(text)));
  }
  return any_value(
      [network = *network](std::string_view value) { return network.contains(value); });
}

/// For `equals`, `prefix` and `route`.
Test text_test(Kind kind, const std::string& text) {
  if (kind == Kind::equals)
    return any_value([text](std::string_view value) { return value == text; });
  if (kind == Kind::prefix)
    return any_value([text](std::string_view value) { return value.starts_with(text); });
  return any_value(
      [pattern = route_form(text)](std::string_view value) { return fits_route(pattern, value); });
}

Test compile_text(const MatchSpec& spec, const std::string& field, RegexPool& regexes) {
  if (const std::string_view fault = spec.kind == Kind::route ? find_route_fault(spec.text) : "";
      !fault.empty())
    throw ConfigError(field, fmt::format("the route {} {}", in_quotes(spec.text), fault));
  const bool is_regex = spec.kind == Kind::regex;
  Test as_written =
      is_regex ? regex_test(regexes.compile(spec.text, field)) : text_test(spec.kind, spec.text);
  if (spec.usual.empty()) return as_written;
  Test usual =
      is_regex ? regex_test(regexes.compile_variant(spec.usual)) : text_test(spec.kind, spec.usual);
  return [as_written = std::move(as_written), usual = std::move(usual)](const Given& given) {
    return as_written(given) || (given.has_usual_form && usual(given));
  };
}

Test compile_list(const MatchSpec& spec, const std::string& field, RegexPool& regexes) {
  if (spec.parts.empty()) throw ConfigError(field, "is empty; give at least one value");
  if (spec.parts.size() == 1) return compile(spec.parts.front(), field, regexes);
  // A long list of plain values, such as tenants, costs one look-up.
  absl::flat_hash_set<std::string> values;
  absl::flat_hash_set<std::string> usual_values;
  std::vector<Test> tests;
  for (const MatchSpec& part : spec.parts) {
    if (spec.kind == Kind::any_of && part.kind == Kind::equals) {
      values.insert(part.text);
      if (!part.usual.empty()) usual_values.insert(part.usual);
    } else {
      tests.push_back(compile(part, field, regexes));
    }
  }
  return [all = spec.kind == Kind::all_of, values = std::move(values),
          usual_values = std::move(usual_values), tests = std::move(tests)](const Given& given) {
    const auto passes = [&](const Test& test) { return test(given); };
    if (all) return std::ranges::all_of(tests, passes);
    const auto is_listed = [&](std::string_view value) {
      const absl::string_view text(value.data(), value.size());
      return values.contains(text) || (given.has_usual_form && usual_values.contains(text));
    };
    return std::ranges::any_of(given.values, is_listed) || std::ranges::any_of(tests, passes);
  };
}

Test compile(const MatchSpec& spec, const std::string& field, RegexPool& regexes) {
  switch (spec.kind) {
    case Kind::equals:
    case Kind::prefix:
    case Kind::regex:
    case Kind::route:
      return compile_text(spec, field, regexes);
    case Kind::cidr:
      return compile_cidr(spec.text, field);
    case Kind::negate:
      return [test = compile(spec.parts.front(), field, regexes)](const Given& given) {
        return !test(given);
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

bool Conditions::holds(std::size_t place, const Attributes& attributes) const {
  const auto& [attribute, test] = tests_[place];
  const auto& extras = Access::extras(attributes);
  absl::InlinedVector<std::string_view, 1> values;
  for (const auto& [name, item] : extras.items) {
    if (name == attribute) values.emplace_back(item);
  }
  if (const auto value = values.empty() ? attributes.find(attribute) : std::nullopt)
    values.push_back(*value);
  return test({.values = {values.data(), values.size()}, .has_usual_form = extras.has_usual_forms});
}

bool Conditions::hold_for(const Attributes& attributes) const {
  for (std::size_t place = 0; place < tests_.size(); ++place) {
    if (!holds(place, attributes)) return false;
  }
  return true;
}

std::optional<bool> Conditions::hold_given(const Attributes& known) const {
  std::optional<bool> all_hold = true;
  for (std::size_t place = 0; place < tests_.size(); ++place) {
    if (!known.find(tests_[place].first)) {
      all_hold.reset();
    } else if (!holds(place, known)) {
      return false;
    }
  }
  return all_hold;
}

}  // namespace sluice::detail
