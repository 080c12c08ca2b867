#pragma once

#include "rules/network.h"
#include "server/config/config.h"
#include "server/http/head.h"
#include "sluice/request.h"

namespace sluice::server {

/// An end client's request, as it reached a gateway or the proxy.
struct ClientRequest {
  std::string_view via;
  std::string_view method;
  std::string_view host;
  std::string_view target;
  detail::IpAddress address{};
  const Head& head;
};

/// The attributes that Sluice supplies and those that the rules file declares. Throws a Refusal:
/// 401 for a bad or missing credential, and 400 for a request that can be read in two ways.
Attributes identify(const ClientRequest& request, const Config& config);

/// Every value in the usual headers for a key, unchecked.
absl::InlinedVector<std::string_view, 2> presented_keys(const Head& head);
/// The key in any of the usual headers but the JWT's, unchecked. Throws a Refusal if they differ.
std::optional<std::string_view> presented_key(const Head& head, const Config& config);

}  // namespace sluice::server
