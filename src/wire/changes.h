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

/// May change an item's attributes.
using Respell = std::function<void(Attributes&)>;
/// May throw BadRequest.
using VetBan = std::function<void(const Ban&)>;

struct CreditRequest {
  std::string rule;
  Attributes attributes;
  std::int64_t amount = 0;
  std::string id;
};

std::vector<StoredOverride> read_overrides(std::string_view body, const Respell& respell);
std::vector<Ban> read_bans(std::string_view body, const Respell& respell, const VetBan& vet);
CreditRequest read_credit(std::string_view body);

}  // namespace sluice::wire
