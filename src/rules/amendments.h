#pragma once

#include <absl/container/node_hash_map.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>

#include "rules/bans.h"

namespace sluice::detail {

/// The overrides, credits and bans of a store, in the form that decisions look them up in.
class AmendmentIndex {
 public:
  void apply(const Amendment& amendment);

  [[nodiscard]] std::size_t size(Table table) const;
  /// For an override or a credit, also one that has ended. Null if there is none.
  [[nodiscard]] const Terms* find(Table table, const std::string& scope,
                                  std::string_view values) const;
  [[nodiscard]] bool contains(Table table, std::string_view id) const;
  [[nodiscard]] const BanIndex& bans() const { return bans_; }
  /// How many overrides each scope has.
  [[nodiscard]] std::map<std::string, std::size_t> override_scopes() const;

 private:
  struct Scopes {
    absl::node_hash_map<std::string, SplitMap<Terms>> by_name;
    std::size_t size = 0;
  };

  [[nodiscard]] const Scopes& scopes_of(Table table) const {
    return table == Table::overrides ? overrides_ : credits_;
  }

  Scopes overrides_;
  Scopes credits_;
  BanIndex bans_;
};

/// This instance's copy of a store's amendments. While a table is empty, asking it takes no lock.
/// Thread-safe.
class Amendments {
 public:
  explicit Amendments(std::function<Micros()> store_time) : store_time_(std::move(store_time)) {}

  /// For matching that has no store.
  static const Amendments& none();

  /// The time on the store's clock, as well as it is known here.
  [[nodiscard]] Micros now() const { return store_time_(); }
  /// With those that have ended and are not yet removed.
  [[nodiscard]] std::size_t size(Table table) const {
    return sizes_[static_cast<std::size_t>(table)].load(std::memory_order_relaxed);
  }
  /// The override or credit that is in force for a key, if any.
  [[nodiscard]] std::optional<Terms> find(Table table, const std::string& scope,
                                          std::string_view values) const {
    return size(table) == 0 ? std::nullopt : look_up(table, scope, values);
  }
  /// For how much longer the request is banned: 0 if it is not, or BanIndex::kNoEnd.
  [[nodiscard]] Micros ban_on(const RuleSet& rules, const Attributes& request) const;
  [[nodiscard]] bool contains(Table table, std::string_view id) const;
  [[nodiscard]] std::map<std::string, std::size_t> override_scopes() const;

  void apply(std::span<const Amendment> changes);
  void replace(AmendmentIndex index);

 private:
  [[nodiscard]] std::optional<Terms> look_up(Table table, const std::string& scope,
                                             std::string_view values) const;
  void publish_sizes();

  std::function<Micros()> store_time_;
  mutable std::shared_mutex mutex_;
  AmendmentIndex index_;
  std::array<std::atomic<std::size_t>, kTables.size()> sizes_{};
};

}  // namespace sluice::detail
