#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "rules/amendment.h"
#include "rules/rule_set.h"
#include "sluice/request.h"
#include "support/split_map.h"

namespace sluice::detail {

std::string ban_id(const Attributes& attributes);

/// Finds the bans on a request in a time that does not grow with their number.
///
/// It keeps every beginning of every id. A search adds the request's attributes in order of name,
/// and goes on only while some ban begins that way.
class BanIndex {
 public:
  static constexpr Micros kNoEnd = INT64_MAX;

  void apply(const Amendment& ban);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool contains(std::string_view id) const;
  /// When the last ban on the request ends, or ended; 0 if there is none.
  [[nodiscard]] Micros last_end(const RuleSet& rules, const Attributes& request) const;

 private:
  struct Beginning {
    /// How many ids begin like this.
    std::int64_t ids = 0;
    /// 0 unless it is a whole id.
    Micros end = 0;
  };

  void count_beginnings(std::string_view id, int change);
  [[nodiscard]] Micros last_end_from(std::string& begun, std::span<const std::string> parts) const;

  SplitMap<Beginning> beginnings_;
  /// How many bans name each attribute.
  absl::flat_hash_map<std::string, std::int64_t> names_;
  std::size_t size_ = 0;
};

}  // namespace sluice::detail
