#pragma once

#include <optional>

#include "server/common/guard.h"
#include "server/common/service.h"
#include "server/proxy/relay.h"

namespace sluice::server {

/// Decides the requests on the proxy's port, and relays those that pass. Thread-safe.
class Proxy {
 public:
  /// Throws ConfigError.
  Proxy(const Service& service, Monitor& monitor, const UpstreamSettings& upstream,
        const GuardSettings& access, const ListenAddress& address);

  /// Throws ConfigError if these rules would let strangers use the upstream's key. Logs what else
  /// they leave open.
  void check_exposure(const Config& config) const;
  /// A Screen. It keeps strangers and banned callers from taking up memory.
  [[nodiscard]] std::optional<Response> screen(const Exchange& exchange) const;
  /// Throws a Refusal, which `word` is to answer.
  void handle(const ExchangePtr& exchange) const;
  [[nodiscard]] Response word(const Refusal& refusal, const Head& request) const;

 private:
  [[nodiscard]] Attributes identify_caller(const Exchange& exchange, const Config& config) const;
  [[nodiscard]] ModelApi api_of(const Head& head, const Config& config) const;
  [[nodiscard]] Response denial(const Decision& decision, const Head& head,
                                const Config& config) const;
  [[nodiscard]] std::optional<Response> denial_if_banned(const Attributes& attributes,
                                                         const Head& head,
                                                         const Config& config) const;
  void adapt_by_account(detail::Checks& checks, const Head& head, const Config& config) const;
  void act_on(Decision decision, ProxiedCall call) const;

  const Service& service_;
  Monitor& monitor_;
  Upstream upstream_;
  Guard guard_;
  bool may_be_open_;
  OpenEstimates estimates_;
  mutable LoneRefusals refusals_;
};

}  // namespace sluice::server
