#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "store/operation.h"

// Reads what the Lua script stores and sends. docs/format.md has the layouts.
namespace sluice::detail {

/// The counters of one request, rebuilt from their views so that C++ can decide as Lua did.
class Replica {
 public:
  /// Takes a view for each counter, and then one for each block. Nothing if one is unreadable.
  static std::optional<Replica> of(const Checks& checks, std::span<const std::string_view> views);

  bool decide(const Checks& checks, Intent intent, Micros now, Outcomes& outcomes);

 private:
  absl::InlinedVector<Counter, 2> counters_;
  /// For the checks that can block.
  std::vector<Block> blocks_;
  /// For the checks that are shared.
  std::vector<ShareTerms> terms_;
};

/// The client's part of an id's record. The script adds the time and the views.
std::string write_admission(const Admission& admission, Micros likely_now);
/// Null if the record is unreadable.
std::shared_ptr<const Admission> read_admission(std::string_view record);

}  // namespace sluice::detail
