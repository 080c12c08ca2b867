#pragma once

#include <optional>

#include "server/common/guard.h"
#include "server/common/service.h"
#include "server/proxy/dispatch.h"
#include "server/proxy/proxy_settings.h"

namespace sluice::server {

/// Decides the requests on the proxy's port, and relays those that pass. Thread-safe.
class Proxy {
 public:
  /// `usage_log` may be null. Throws ConfigError.
  Proxy(const Service& service, Monitor& monitor, UsageLog* usage_log,
        const ProxySettings& settings, const GuardSettings& access, const ListenAddress& address);

  /// Throws ConfigError if these rules do not go with the flags, or would let strangers use an
  /// upstream's key. Logs what in them does less than it seems to.
  void check_config(const Config& config) const;
  /// Reads --upstream-key-file again. Throws ConfigError.
  void reload_key();

  /// A Screen. It keeps strangers and banned callers from taking up memory.
  [[nodiscard]] std::optional<Response> screen(const Exchange& exchange) const;
  /// Throws a Refusal, which `word` is to answer.
  void handle(const ExchangePtr& exchange) const;
  [[nodiscard]] Response word(const Refusal& refusal, const Head& request) const;

 private:
  void admit(const ExchangePtr& exchange, bool is_first_try) const;
  [[nodiscard]] std::vector<UpstreamPtr> upstreams_of(const Config& config) const;
  [[nodiscard]] bool holds_a_key(const Config& config) const;
  [[nodiscard]] Attributes identify_caller(const Exchange& exchange, const Config& config,
                                           bool reports_faults) const;
  [[nodiscard]] std::optional<Decision> ban_on(const Attributes& attributes, const Head& head,
                                               const Config& config) const;
  /// Gives the call its destinations. If it has none, returns the ban that is why, or throws a
  /// Refusal.
  [[nodiscard]] std::optional<Decision> plan(ProxiedCall& call,
                                             std::span<const UpstreamPtr> upstreams) const;

  const Service& service_;
  ProxySettings settings_;
  /// Null without --upstream.
  detail::Replaceable<UpstreamPtr> sole_upstream_;
  Dispatcher dispatcher_;
  Guard guard_;
  bool may_be_open_;
  int port_;
};

}  // namespace sluice::server
