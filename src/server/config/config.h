#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>

#include "rules/rule_set.h"
#include "server/config/api_keys.h"
#include "server/config/sources.h"
#include "sluice/rule.h"

namespace sluice::server {

struct JwtPolicy;

/// What an end client gets when its quota is spent.
struct DenialStyle {
  int status = 429;
  std::optional<std::string> body;
  std::string content_type = "text/plain; charset=utf-8";
};

struct ProxyPolicy {
  /// False passes every path through, for an upstream that is no model API.
  bool models = true;
  bool ask_for_usage = true;
  std::chrono::milliseconds max_wait{0};
  double ascii_per_token = 4;
  double tokens_per_character = 1;
  std::int64_t media_tokens = 1000;
  std::int64_t file_tokens = 20'000;
  std::int64_t default_output_tokens = 1024;
};

/// A whole rules file, as the server reads it.
struct Config {
  std::vector<Rule> rules;
  detail::RuleSetPtr compiled = std::make_shared<const detail::RuleSet>();
  /// Each starts with its file and line.
  std::vector<std::string> warnings;
  std::vector<AttributeSource> sources;
  std::optional<ApiKeys> api_keys;
  std::shared_ptr<const JwtPolicy> jwt;
  int ipv6_prefix = 64;
  DenialStyle denial;
  ProxyPolicy proxy;
  /// The other files that it was read from.
  std::vector<std::filesystem::path> key_files;

  /// Whether a request without a credential is refused.
  bool requires_credential = false;
  /// Those that the rules read.
  std::set<std::string> attributes_used;
};
using ConfigPtr = std::shared_ptr<const Config>;

/// Throws ConfigError with the file, line and field at fault.
ConfigPtr load_config(const std::filesystem::path& file);

/// A replay needs no keys, and may run where they are not to be had.
enum class Credentials : std::uint8_t { read, skip };

/// The same for the text of that file.
ConfigPtr parse_config(std::string_view yaml, const std::filesystem::path& file,
                       Credentials credentials);

}  // namespace sluice::server
