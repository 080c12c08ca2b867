#include "limiter/admin/subjects.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "rules/bounds.h"
#include "rules/keys.h"
#include "support/access.h"
#include "support/bytes.h"
#include "support/crypto.h"
#include "support/text.h"

namespace sluice::detail {

std::string write_subject(const Subject& subject) {
  ByteWriter out;
  out.text(subject.rule).text(subject.note);
  for (const auto& [name, value] : Access::data(subject.attributes)) out.text(name).text(value);
  return out.take();
}

Subject read_subject(std::string_view details) {
  ByteReader in(details);
  Subject subject;
  subject.rule = in.text();
  subject.note = in.text();
  while (in.more()) {
    const std::string_view name = in.text();
    subject.attributes.set(name, in.text());
  }
  return subject;
}

std::string describe(const Subject& subject) {
  std::string text = subject.rule.empty() ? "" : "rule " + in_quotes(subject.rule);
  for (const auto& [name, value] : Access::data(subject.attributes)) {
    append_escaped(text += text.empty() ? "" : ", ", name);
    text += ' ' + in_quotes(value);
  }
  return text;
}

std::optional<Fault> find_subject_fault(const Attributes& attributes) {
  if (auto fault = find_fault(attributes)) return fault;
  std::size_t bytes = 0;
  for (const auto& [name, value] : Access::data(attributes)) bytes += name.size() + value.size();
  if (bytes <= kMaxStoredAttributeBytes) return std::nullopt;
  return Fault{.field = "attributes",
               .message = fmt::format("attributes are longer than {} bytes together",
                                      kMaxStoredAttributeBytes)};
}

std::string shown_value(const std::string& attribute, std::string_view value, bool ignores_case) {
  if (is_shown_digest(value)) return std::string(value);
  const std::string folded = ignores_case ? fold_case(value) : std::string(value);
  return is_secret(attribute) ? '#' + digest(folded) : folded;
}

Fault unknown_rule(const RuleSet& rules, std::string_view name) {
  std::vector<std::string_view> names;
  for (const CompiledRule& rule : rules.rules()) names.emplace_back(rule.spec().name);
  return {.field = "rule",
          .message =
              fmt::format("rule {} does not exist{}{}", in_quotes(name), names.empty() ? "" : "; ",
                          names.empty() ? "" : suggestion(name, names))};
}

std::optional<Fault> read_stated_key(const RuleSpec& rule, const Attributes& attributes,
                                     StatedKey& key) {
  if (auto fault = find_subject_fault(attributes)) return fault;
  key = {.subject = {.rule = rule.name}};
  std::vector<std::string> values;
  for (const std::string& name : rule.key) {
    const std::optional<std::string_view> value = key_value(attributes, name);
    if (!value) {
      const std::string field = "attributes." + name;
      return Fault{.field = field,
                   .message = fmt::format("{} is missing; it is in the key of rule {}", field,
                                          in_quotes(rule.name))};
    }
    values.push_back(shown_value(name, *value, std::ranges::count(rule.ignore_case, name) > 0));
    key.subject.attributes.set(name, values.back());
    append_stated_value(key.values, name, values.back());
  }
  // Values that are too long together are listed as one digest, under each of their names.
  const bool is_one_digest = !values.empty() && is_shown_digest(values.front()) &&
                             std::ranges::count(values, values.front()) == std::ssize(values) &&
                             !std::ranges::all_of(rule.key, is_secret);
  if (is_one_digest) key.values = ':' + values.front();
  shorten_key_values(key.values, 0);
  return std::nullopt;
}

}  // namespace sluice::detail
