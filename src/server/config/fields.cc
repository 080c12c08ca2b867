#include "server/config/fields.h"

#include <fmt/format.h>

#include "rules/scalars.h"
#include "rules/yaml_file.h"
#include "server/config/usual_forms.h"
#include "sluice/error.h"

namespace sluice::server {

std::int64_t read_between(const detail::YamlField& field, std::int64_t least, std::int64_t most) {
  const std::int64_t value = field.parsed(detail::parse_amount);
  if (value < least || value > most) field.fail(fmt::format("must be from {} to {}", least, most));
  return value;
}

When WhenReader::read(const detail::YamlField& entry, const detail::YamlField::Named& fields) {
  std::vector<detail::ConditionSpec> specs;
  if (const detail::YamlField* when = find_field(fields, "when"))
    specs = detail::read_conditions(*when);
  add_usual_forms(specs, sources);
  try {
    detail::Conditions compiled(specs, "when", regexes);
    return {.specs = std::move(specs), .compiled = std::move(compiled), .place = entry.place()};
  } catch (const ConfigError& error) {
    entry.fail_below(error.field(), error.what());
  }
}

}  // namespace sluice::server
