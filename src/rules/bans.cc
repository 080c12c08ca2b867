#include "rules/bans.h"

#include <absl/container/inlined_vector.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <vector>

#include "rules/keys.h"
#include "support/access.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

/// "name:value ", with the value as a counter's key has it.
std::string ban_part(const std::string& name, std::string_view value) {
  std::string part;
  append_escaped(part, name);
  const std::size_t start = part.size();
  append_stated_value(part, name, value);
  shorten_key_values(part, start);
  return part + Amendment::kSeparator;
}

}  // namespace

std::string ban_id(const Attributes& attributes) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : Access::data(attributes)) parts.push_back(ban_part(name, value));
  std::ranges::sort(parts);
  return absl::StrJoin(parts, "");
}

bool BanIndex::contains(std::string_view id) const {
  const Beginning* found = beginnings_.find(id);
  return found != nullptr && found->end != 0;
}

void BanIndex::apply(const Amendment& ban) {
  const bool existed = contains(ban.id);
  if (!ban.id.ends_with(Amendment::kSeparator) || (ban.removes && !existed)) return;
  if (ban.removes) {
    beginnings_[ban.id].end = 0;
    count_beginnings(ban.id, -1);
    --size_;
    return;
  }
  beginnings_[ban.id].end = ban.terms.ends == 0 ? kNoEnd : ban.terms.ends;
  if (existed) return;
  count_beginnings(ban.id, 1);
  ++size_;
}

void BanIndex::count_beginnings(std::string_view id, int change) {
  for (std::size_t start = 0; start < id.size();) {
    const std::string name = percent_decoded(id.substr(start, id.find(':', start) - start));
    names_[name] += change;
    if (names_[name] == 0) names_.erase(name);
    start = id.find(Amendment::kSeparator, start) + 1;
    Beginning& beginning = beginnings_[id.substr(0, start)];
    beginning.ids += change;
    if (beginning.ids == 0) beginnings_.erase(id.substr(0, start));
  }
}

Micros BanIndex::last_end(const RuleSet& rules, const Attributes& request) const {
  absl::InlinedVector<std::string, 4> parts;
  for (const auto* values : {&Access::data(request), &Access::extras(request).items}) {
    for (const auto& [name, value] : *values) {
      // A usage list shows an IPv6 client's network as its `ip`, so a ban may name it that way.
      if (name == kIpGroup && names_.contains("ip")) parts.push_back(ban_part("ip", value));
      if (!names_.contains(name)) continue;
      parts.push_back(ban_part(name, value));
      if (rules.ignores_case_of(name)) parts.push_back(ban_part(name, fold_case(value)));
    }
  }
  std::ranges::sort(parts);
  parts.erase(std::ranges::unique(parts).begin(), parts.end());
  std::string begun;
  return last_end_from(begun, parts);
}

Micros BanIndex::last_end_from(std::string& begun, std::span<const std::string> parts) const {
  const std::size_t length = begun.size();
  Micros end = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (const Beginning* found = beginnings_.find(begun += parts[i]))
      end = std::max({end, found->end, last_end_from(begun, parts.subspan(i + 1))});
    begun.resize(length);
  }
  return end;
}

}  // namespace sluice::detail
