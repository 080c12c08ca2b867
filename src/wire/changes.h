#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/admin.h"

// Reads the JSON of overrides, bans and credits. Each reader throws BadRequest.
namespace sluice::wire {

/// For the routes that take a list.
inline constexpr std::size_t kMaxListBodyBytes = std::size_t{32} << 20;

/// Sees each item's attributes. It may change them, or throw BadRequest.
using Respell = std::function<void(Attributes&)>;

struct CreditRequest {
  std::string rule;
  Attributes attributes;
  std::int64_t amount = 0;
  std::string id;
};

std::vector<StoredOverride> read_overrides(std::string_view body, const Respell& respell);
std::vector<Ban> read_bans(std::string_view body, const Respell& respell);
CreditRequest read_credit(std::string_view body);

}  // namespace sluice::wire
