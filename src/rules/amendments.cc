#include "rules/amendments.h"

#include <algorithm>
#include <mutex>
#include <utility>

namespace sluice::detail {
namespace {

std::pair<std::string, std::string_view> scope_and_values(std::string_view id) {
  const std::size_t end = std::min(id.find(Amendment::kSeparator), id.size());
  return {std::string(id.substr(0, end)), id.substr(std::min(end + 1, id.size()))};
}

}  // namespace

void AmendmentIndex::apply(const Amendment& amendment) {
  if (amendment.table == Table::bans) {
    bans_.apply(amendment);
    return;
  }
  Scopes& scopes = amendment.table == Table::overrides ? overrides_ : credits_;
  const auto [name, values] = scope_and_values(amendment.id);
  SplitMap<Terms>& scope = scopes.by_name[name];
  scopes.size -= scope.size();
  if (amendment.removes) {
    scope.erase(values);
  } else {
    scope[values] = amendment.terms;
  }
  scopes.size += scope.size();
  if (scope.size() == 0) scopes.by_name.erase(name);
}

std::size_t AmendmentIndex::size(Table table) const {
  return table == Table::bans ? bans_.size() : scopes_of(table).size;
}

const Terms* AmendmentIndex::find(Table table, const std::string& scope,
                                  std::string_view values) const {
  const auto& scopes = scopes_of(table).by_name;
  const auto found = scopes.find(scope);
  return found == scopes.end() ? nullptr : found->second.find(values);
}

bool AmendmentIndex::contains(Table table, std::string_view id) const {
  if (table == Table::bans) return bans_.contains(id);
  const auto [scope, values] = scope_and_values(id);
  return find(table, scope, values) != nullptr;
}

std::map<std::string, std::size_t> AmendmentIndex::override_scopes() const {
  std::map<std::string, std::size_t> sizes;
  for (const auto& [name, scope] : overrides_.by_name) sizes.emplace(name, scope.size());
  return sizes;
}

const Amendments& Amendments::none() {
  static const auto* const empty = new Amendments([] { return Micros{0}; });
  return *empty;
}

std::optional<Terms> Amendments::look_up(Table table, const std::string& scope,
                                         std::string_view values) const {
  const std::shared_lock lock(mutex_);
  const Terms* found = index_.find(table, scope, values);
  if (found == nullptr || (found->ends != 0 && found->has_ended(now()))) return std::nullopt;
  return *found;
}

Micros Amendments::ban_on(const RuleSet& rules, const Attributes& request) const {
  const std::shared_lock lock(mutex_);
  const Micros end = index_.bans().last_end(rules, request);
  return end == 0 || end == BanIndex::kNoEnd ? end : std::max<Micros>(0, end - now());
}

bool Amendments::contains(Table table, std::string_view id) const {
  const std::shared_lock lock(mutex_);
  return index_.contains(table, id);
}

std::map<std::string, std::size_t> Amendments::override_scopes() const {
  const std::shared_lock lock(mutex_);
  return index_.override_scopes();
}

void Amendments::apply(std::span<const Amendment> changes) {
  if (changes.empty()) return;
  const std::scoped_lock lock(mutex_);
  for (const Amendment& change : changes) index_.apply(change);
  publish_sizes();
}

void Amendments::replace(AmendmentIndex index) {
  const std::scoped_lock lock(mutex_);
  // The old one is freed with the argument, after the lock is released.
  std::swap(index_, index);
  publish_sizes();
}

void Amendments::publish_sizes() {
  for (const Table table : kTables) sizes_[static_cast<std::size_t>(table)] = index_.size(table);
}

}  // namespace sluice::detail
