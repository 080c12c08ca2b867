#pragma once

#include "limiter/server_api.h"
#include "rules/amendments.h"
#include "rules/check.h"
#include "server/config/config.h"
#include "server/envoy/domains.h"

namespace sluice::server {

/// What one of Envoy's requests asks of the limiter.
struct EnvoyPlan {
  struct Entry {
    /// Places in `charges`, or for a refund in `refunds`.
    absl::InlinedVector<std::size_t, 2> checks;
    /// Set unless the limits are those of Sluice's own rules.
    std::optional<EnvoyLimit> limit;
    bool refund = false;
    bool unlimited = false;
    /// Its check is a shadow one, since it does not deny the request by itself.
    bool quota_mode = false;
  };

  /// No counter is in either list twice.
  detail::Checks charges;
  detail::Checks refunds;
  /// One for each descriptor.
  std::vector<Entry> entries;
  /// Names a matching rule that cannot work under Envoy. It is the answer unless another denies.
  std::string complaint;
};

/// The rules cannot be applied to what an end client sent. That must be a denial, since Envoy lets
/// an error through.
struct UnusableDescriptor : std::runtime_error {
  UnusableDescriptor(std::size_t at, const std::string& cause) : runtime_error(cause), place(at) {}

  std::size_t place;
};

struct BannedDescriptor {
  std::size_t place = 0;
  Decision denial;
};

/// The first descriptor that a ban covers, wherever its limits come from. Throws a Refusal.
std::optional<BannedDescriptor> find_banned(const EnvoyRequest& request,
                                            const detail::ServerApi& api, const Config& config);

/// A domain that `domains` lacks is decided by the rules. Throws a Refusal or an
/// UnusableDescriptor.
EnvoyPlan make_plan(const EnvoyRequest& request, const EnvoyDomains& domains, const Config& config,
                    const detail::Amendments& amendments, bool counts_denied);

}  // namespace sluice::server
