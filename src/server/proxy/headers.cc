#include "server/proxy/headers.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "server/config/jwt.h"
#include "server/forms/addresses.h"
#include "server/forms/targets.h"

namespace sluice::server {
namespace {

using HeaderNames = std::vector<std::string_view>;

void append_header(std::string& out, std::string_view name, std::string_view value) {
  out.append(name).append(": ").append(value).append("\r\n");
}

void copy_end_to_end(std::string& out, const Head& head, HeaderNames dropped) {
  dropped.insert(dropped.end(), {"Connection", "Keep-Alive", "Proxy-Connection",
                                 "Proxy-Authenticate", "Proxy-Authorization", "TE", "Trailer",
                                 "Transfer-Encoding", "Upgrade", "Content-Length"});
  for (std::string_view names : head.all("Connection")) {
    // Bounded, since each header is compared with each name.
    while (!names.empty() && dropped.size() < 64)
      dropped.push_back(trimmed(take_until(names, ',')));
  }
  head.for_each([&](std::string_view name, std::string_view value) {
    const auto is_it = [&](std::string_view other) { return equal_ignoring_case(name, other); };
    if (std::ranges::none_of(dropped, is_it)) append_header(out, name, value);
  });
}

void drop_credentials(HeaderNames& dropped, const Config& config) {
  dropped.insert(dropped.end(), kKeyHeaders.begin(), kKeyHeaders.end());
  dropped.emplace_back(kGoogleKeyHeader);
  if (config.api_keys)
    dropped.insert(dropped.end(), config.api_keys->headers.begin(), config.api_keys->headers.end());
  if (config.jwt) dropped.emplace_back(config.jwt->header);
}

std::string_view key_header_for(const Upstream& upstream, Provider client, const Head& request) {
  if (!upstream.key_header.empty()) return upstream.key_header;
  const auto has = [&](std::string_view name) { return !request.find(name).value_or("").empty(); };
  if (client == Provider::anthropic) {
    // A compatible server may take only a bearer token. Anthropic's own always takes X-Api-Key.
    const bool follows_client = has("Authorization") && !has("X-Api-Key") &&
                                !equal_ignoring_case(upstream.url.host, "api.anthropic.com");
    return follows_client ? "Authorization" : "X-Api-Key";
  }
  if (has("Api-Key")) return "Api-Key";
  if (client == Provider::google && has(kGoogleKeyHeader)) return kGoogleKeyHeader;
  if (has("Authorization")) return "Authorization";
  return client == Provider::google || has(kGoogleKeyHeader) ? kGoogleKeyHeader : "Authorization";
}

/// For Google's API, without the parameters that hold a key or could keep the usage out of a reply.
std::string target_for(const ProxiedCall& call, bool drops_credentials) {
  std::string target(call.exchange->head().target());
  if (call.provider != Provider::google) return target;
  if (drops_credentials) target = without_parameter(target, "key");
  if (!call.is_model_call()) return target;
  for (const char* name : {"fields", "$fields", "callback", "$callback"})
    target = without_parameter(target, name);
  return target;
}

void add_forwarded(std::string& out, HeaderNames& dropped, const Exchange& exchange) {
  dropped.insert(dropped.end(), {"X-Forwarded-For", "X-Forwarded-Host"});
  std::string hops;
  for (const std::string_view line : exchange.head().all("X-Forwarded-For"))
    hops.append(line).append(", ");
  append_header(out, "X-Forwarded-For", hops + address_text(exchange.peer()));
  if (const auto host = exchange.head().find("Host")) append_header(out, "X-Forwarded-Host", *host);
}

}  // namespace

std::string upstream_head(const ProxiedCall& call, const Upstream& upstream) {
  const Head& head = call.exchange->head();
  const Config& config = *call.config;
  // Where the file holds the upstreams' keys and checks the client's, that one is only for Sluice.
  const bool drops_credentials =
      !upstream.key.empty() || (config.requires_credential && !config.upstreams.key_files.empty());
  std::string out =
      fmt::format("{} {}{} HTTP/1.1\r\nHost: {}\r\n", head.method(), upstream.url.base_path,
                  target_for(call, drops_credentials), upstream.url.authority);
  HeaderNames dropped = {"Host", "Expect", "Sluice-Token"};
  if (drops_credentials) drop_credentials(dropped, config);
  if (!upstream.key.empty()) {
    const std::string_view name =
        dropped.emplace_back(key_header_for(upstream, call.provider, head));
    const char* const scheme = equal_ignoring_case(name, "Authorization") ? "Bearer " : "";
    append_header(out, name, scheme + upstream.key);
  }
  if (call.route) {
    // Otherwise a client could ask for a reply in which its usage cannot be read.
    dropped.insert(dropped.end(), {"Accept-Encoding", "X-Goog-FieldMask"});
    append_header(out, "Accept-Encoding", "identity");
  }
  if (!call.is_model_call()) add_forwarded(out, dropped, *call.exchange);
  if (call.decompressed) dropped.emplace_back("Content-Encoding");
  if (head.find("Content-Length") || head.find("Transfer-Encoding"))
    append_header(out, "Content-Length", fmt::to_string(call.body->bytes.size()));
  copy_end_to_end(out, head, std::move(dropped));
  return out + "\r\n";
}

std::string client_headers(const Head& reply, std::vector<std::string_view> dropped) {
  std::string out;
  copy_end_to_end(out, reply, std::move(dropped));
  return out;
}

}  // namespace sluice::server
