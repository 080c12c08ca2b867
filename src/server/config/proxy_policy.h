#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "rules/spec.h"
#include "rules/yaml_field.h"

namespace sluice::server {

/// What the proxy charges for a model call, beside `requests`.
inline constexpr detail::Words<5> kModelUnits = {"tokens", "input_tokens", "output_tokens",
                                                 "uncached_tokens", detail::kMoney};

inline bool is_model_unit(std::string_view unit) {
  return std::ranges::count(kModelUnits, unit) > 0;
}

/// The `proxy` section of a rules file.
struct ProxyPolicy {
  /// What the output of a stream costs if its client stops it early.
  enum class HangUp : std::uint8_t { estimate, seen };

  /// False passes every path through, for an upstream that is no model API.
  bool models = true;
  bool ask_for_usage = true;
  HangUp hang_up = HangUp::estimate;
  std::chrono::milliseconds max_wait{0};
  double ascii_per_token = 4;
  double tokens_per_character = 1;
  std::int64_t media_tokens = 1000;
  std::int64_t file_tokens = 20'000;
  std::int64_t default_output_tokens = 1024;
};

ProxyPolicy read_proxy(const detail::YamlField& section);

}  // namespace sluice::server
