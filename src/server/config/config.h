#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>

#include "rules/rule_set.h"
#include "server/config/api_keys.h"
#include "server/config/prices.h"
#include "server/config/proxy_policy.h"
#include "server/config/sources.h"
#include "server/config/upstreams.h"
#include "sluice/rule.h"

namespace sluice::server {

struct JwtPolicy;

/// What an end client gets when its quota is spent.
struct DenialStyle {
  int status = 429;
  std::optional<std::string> body;
  std::string content_type = "text/plain; charset=utf-8";
};

/// A whole rules file, as the server reads it.
struct Config {
  std::vector<Rule> rules;
  detail::RuleSetPtr compiled = std::make_shared<const detail::RuleSet>();
  /// Each starts with its file and line.
  std::vector<std::string> warnings;
  /// The same for what matters only to the proxy.
  std::vector<std::string> proxy_warnings;
  /// The same for the gateway hook. They are logged when it is first asked.
  std::vector<std::string> hook_warnings;
  mutable std::atomic_flag has_met_hook;
  /// Whether the file has a section that only the proxy reads.
  bool is_for_proxy = false;
  std::vector<AttributeSource> sources;
  std::optional<ApiKeys> api_keys;
  std::shared_ptr<const JwtPolicy> jwt;
  int ipv6_prefix = 64;
  DenialStyle denial;
  ProxyPolicy proxy;
  std::vector<PriceEntry> prices;
  UpstreamList upstreams;
  /// The other files that it was read from.
  std::vector<std::filesystem::path> key_files;

  /// Whether a request without a credential is refused.
  bool requires_credential = false;
  /// Those that the rules, prices and upstreams read.
  std::set<std::string> attributes_used;
  /// Those that give a rule its limit or its anchor.
  std::set<std::string> number_attributes;
  /// Whether a rule that the proxy can meet counts tokens or money.
  bool has_budgets = false;
  /// Whether the file treats a call through the proxy differently by its model.
  bool depends_on_model = false;

  /// Whether the file itself gives requests this attribute.
  [[nodiscard]] bool declares(std::string_view attribute) const;
  /// Whether a request at the hook ("auth") or the proxy can have it.
  [[nodiscard]] bool supplies(std::string_view via, std::string_view attribute) const;
};
using ConfigPtr = std::shared_ptr<const Config>;

/// Throws ConfigError with the file, line and field at fault. The keys that `earlier` has fetched
/// are kept if the file still names their URL.
ConfigPtr load_config(const std::filesystem::path& file, const JwtPolicy* earlier = nullptr);

/// A replay needs no keys, and may run where they are not to be had.
enum class Credentials : std::uint8_t { read, skip };

/// The same for the text of that file.
ConfigPtr parse_config(std::string_view yaml, const std::filesystem::path& file,
                       Credentials credentials, const JwtPolicy* earlier = nullptr);

}  // namespace sluice::server
