#include "server/common/readings.h"

#include <algorithm>

#include "rules/bounds.h"
#include "server/http/message.h"
#include "server/identity/identify.h"
#include "server/identity/targets.h"

namespace sluice::server {

detail::Matched match_request(const Limiter& limiter, const Attributes& attributes,
                              std::string_view target, const Config& config) {
  const detail::Core& core = *detail::core_of(limiter);
  detail::Matched matched;
  if (const auto fault = match(core, attributes, {}, {}, matched))
    throw Refusal(400, fault->message, fault->field);
  if (std::ranges::none_of(target,
                           [](char byte) { return byte == '.' || byte == '%' || byte == '\\'; }))
    return matched;
  const std::string literal = literal_path(target);
  if (literal == attributes.find("path")) return matched;

  Attributes other = attributes;
  set_path(other, literal, config);
  detail::Matched more;
  if (const auto fault = match(core, other, {}, {}, more))
    throw Refusal(400, fault->message, fault->field);
  detail::Checks& checks = matched.operation.checks;
  for (detail::Check& check : more.operation.checks) {
    if (std::ranges::count(checks, check.key, &detail::Check::key) == 0)
      checks.push_back(std::move(check));
  }
  if (checks.size() > detail::kMaxMatchingRules)
    throw Refusal(400, "the path matches more than 64 rules");
  return matched;
}

}  // namespace sluice::server
