#include "server/common/readings.h"

#include <algorithm>

#include "rules/bounds.h"
#include "rules/matching.h"
#include "server/forms/targets.h"
#include "server/http/message.h"
#include "server/identity/stated.h"

namespace sluice::server {
namespace {

void refuse_on(const std::optional<detail::Fault>& fault) {
  if (fault) throw Refusal(400, fault->message, fault->field);
}

detail::Checks checks_for(const Attributes& attributes, const Config& config,
                          const detail::Amendments& amendments) {
  detail::Checks checks;
  refuse_on(match_unbounded(*config.compiled, amendments, attributes, {}, checks));
  return checks;
}

/// Whether `a` lets less through. They are on one counter, so they have one window.
bool is_stricter(const detail::Check& a, const detail::Check& b) {
  return std::pair(a.claim.quota.limit, a.claim.quota.capacity()) <
         std::pair(b.claim.quota.limit, b.claim.quota.capacity());
}

}  // namespace

std::vector<Attributes> other_readings(const Attributes& attributes, std::string_view target,
                                       const Config& config) {
  std::vector<Attributes> readings;
  const auto is_open_to_doubt = [](char byte) {
    return byte == '.' || byte == '%' || byte == '\\' || byte == ';';
  };
  if (std::ranges::none_of(target, is_open_to_doubt)) return readings;
  const auto add = [&](const std::string& path) {
    const auto has_it = [&](const Attributes& reading) { return reading.find("path") == path; };
    if (!has_it(attributes) && std::ranges::none_of(readings, has_it))
      set_path(readings.emplace_back(attributes), path, config);
  };
  add(literal_path(target));
  if (target.find(';') != std::string_view::npos) {
    const std::string bare = without_path_parameters(target);
    add(normal_path(bare));
    add(literal_path(bare));
  }
  return readings;
}

detail::Checks match_request(const Attributes& attributes, std::string_view target,
                             const Config& config, const detail::Amendments& amendments) {
  refuse_on(detail::find_fault(attributes));
  return match_any_request(attributes, target, config, amendments);
}

detail::Checks match_any_request(const Attributes& attributes, std::string_view target,
                                 const Config& config, const detail::Amendments& amendments) {
  detail::Checks checks = checks_for(attributes, config, amendments);
  for (const Attributes& other : other_readings(attributes, target, config)) {
    for (detail::Check& check : checks_for(other, config, amendments)) {
      auto* const same = std::ranges::find(checks, check.key, &detail::Check::key);
      if (same == checks.end()) {
        checks.push_back(std::move(check));
      } else if (is_stricter(check, *same)) {
        *same = std::move(check);
      }
    }
  }
  if (checks.size() > detail::kMaxMatchingRules)
    throw Refusal(400, "the path matches more than 64 rules");
  return checks;
}

}  // namespace sluice::server
