#include "server/common/readings.h"

#include <algorithm>

#include "rules/bounds.h"
#include "rules/matching.h"
#include "server/http/message.h"
#include "server/identity/identify.h"
#include "server/identity/targets.h"

namespace sluice::server {
namespace {

detail::Checks checks_for(const Attributes& attributes, const Config& config,
                          const detail::Amendments& amendments) {
  detail::Checks checks;
  if (const auto fault = match_rules(*config.compiled, amendments, attributes, {}, checks))
    throw Refusal(400, fault->message, fault->field);
  return checks;
}

}  // namespace

std::optional<Attributes> other_reading(const Attributes& attributes, std::string_view target,
                                        const Config& config) {
  if (std::ranges::none_of(target,
                           [](char byte) { return byte == '.' || byte == '%' || byte == '\\'; }))
    return std::nullopt;
  const std::string literal = literal_path(target);
  if (literal == attributes.find("path")) return std::nullopt;
  Attributes other = attributes;
  set_path(other, literal, config);
  return other;
}

detail::Checks match_request(const Attributes& attributes, std::string_view target,
                             const Config& config, const detail::Amendments& amendments) {
  detail::Checks checks = checks_for(attributes, config, amendments);
  const std::optional<Attributes> other = other_reading(attributes, target, config);
  if (!other) return checks;
  for (detail::Check& check : checks_for(*other, config, amendments)) {
    if (std::ranges::count(checks, check.key, &detail::Check::key) == 0)
      checks.push_back(std::move(check));
  }
  if (checks.size() > detail::kMaxMatchingRules)
    throw Refusal(400, "the path matches more than 64 rules");
  return checks;
}

}  // namespace sluice::server
