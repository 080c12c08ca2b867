#include "server/proxy/upstream.h"

#include <algorithm>
#include <boost/url/parse.hpp>

#include "sluice/error.h"

namespace sluice::server {

Upstream::Upstream(const UpstreamSettings& settings)
    : key(settings.key), timeout(settings.timeout), idle_connections(settings.idle_connections) {
  using boost::urls::scheme;
  const auto url = boost::urls::parse_uri(settings.url);
  const bool secure = url && url->scheme_id() == scheme::https;
  // The URL is not quoted, since it may hold a secret.
  if (!url || (!secure && url->scheme_id() != scheme::http) || url->host().empty() ||
      url->has_userinfo() || url->has_query() || url->has_fragment() ||
      (url->has_port() && url->port_number() == 0)) {
    throw ConfigError("--upstream",
                      "--upstream must be like https://api.example.com or "
                      "http://127.0.0.1:8000/base, without a user or a query");
  }
  if (!std::ranges::all_of(key, [](char byte) { return byte >= ' ' && byte <= '~'; })) {
    throw ConfigError("--upstream-key", "--upstream-key must be one line of ASCII");
  }
  if (!secure && !settings.ca_file.empty())
    throw ConfigError("--upstream-ca", "--upstream-ca needs an https --upstream");
  host = url->host_address();
  port = secure ? "443" : "80";
  if (url->has_port()) port = url->port();
  authority = url->encoded_host_and_port();
  base_path = url->encoded_path();
  while (base_path.ends_with('/')) base_path.pop_back();
  if (secure) tls = tls_for_client(settings.ca_file);
}

}  // namespace sluice::server
