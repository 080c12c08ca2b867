#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "rules/spec.h"

// Values as people type them. Each parser throws std::invalid_argument with advice.
namespace sluice::detail {

/// Lower case, with hyphens and spaces as underscores.
std::string as_keyword(std::string_view text);

/// "100", "100_000", "1e6". Anything above 10^15 comes back as 10^15 + 1.
Amount parse_amount(std::string_view text);
bool has_currency_sign(std::string_view text);
/// As parse_amount. For the unit `money` also "$500" or "0.25 €", which come back in millionths.
Amount parse_amount_of(std::string_view unit, std::string_view text);
/// "2.5" or "$2.50", from 0 to a million. It comes back times kPriceScale.
std::int64_t parse_price(std::string_view text);
inline constexpr std::int64_t kPriceScale = 1'000'000'000'000;
/// "3", "0.5".
double parse_weight(std::string_view text);
/// "10%", or the same as "0.1".
double parse_fraction(std::string_view text);

bool parse_flag(std::string_view text);
/// "500ms", "1.5s", "1h30m", "10 minutes", "1mo".
WindowSpec parse_window(std::string_view text);
/// The same, without months.
std::chrono::milliseconds parse_duration(std::string_view text);

}  // namespace sluice::detail
