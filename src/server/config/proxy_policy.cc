#include "server/config/proxy_policy.h"

#include <absl/strings/numbers.h>

#include "rules/scalars.h"
#include "server/config/fields.h"

namespace sluice::server {
namespace {

double read_ratio(const detail::YamlField& field) {
  double value = 0;
  if (absl::SimpleAtod(field.text(), &value) && value >= 0.1 && value <= 100) return value;
  field.fail("must be a number from 0.1 to 100, like 3.5");
}

}  // namespace

ProxyPolicy read_proxy(const detail::YamlField& section) {
  constexpr std::int64_t kMostTokens = 1'000'000'000;
  ProxyPolicy policy;
  for (const auto& [name, value] : section.fields(detail::Words<9>{
           "models", "ask_for_usage", "hang_up", "file_tokens", "max_wait", "ascii_per_token",
           "tokens_per_character", "media_tokens", "default_output_tokens"})) {
    if (name == "models") policy.models = value.parsed(detail::parse_flag);
    if (name == "ask_for_usage") policy.ask_for_usage = value.parsed(detail::parse_flag);
    if (name == "hang_up") {
      policy.hang_up =
          static_cast<ProxyPolicy::HangUp>(value.choice(detail::Words<2>{"estimate", "seen"}));
    }
    if (name == "file_tokens") policy.file_tokens = read_between(value, 0, kMostTokens);
    if (name == "max_wait") policy.max_wait = value.parsed(detail::parse_duration);
    if (policy.max_wait > std::chrono::hours(1)) value.fail("must be at most 1h");
    if (name == "ascii_per_token") policy.ascii_per_token = read_ratio(value);
    if (name == "tokens_per_character") policy.tokens_per_character = read_ratio(value);
    if (name == "media_tokens") policy.media_tokens = read_between(value, 0, kMostTokens);
    if (name == "default_output_tokens")
      policy.default_output_tokens = read_between(value, 0, kMostTokens);
  }
  return policy;
}

}  // namespace sluice::server
