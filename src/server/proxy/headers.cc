#include "server/proxy/headers.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "server/config/jwt.h"
#include "server/identity/addresses.h"
#include "server/proxy/provider_errors.h"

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

void swap_in_key(std::string& out, HeaderNames& dropped, const Head& head, const std::string& key,
                 const Config& config) {
  dropped.insert(dropped.end(), kKeyHeaders.begin(), kKeyHeaders.end());
  if (config.api_keys)
    dropped.insert(dropped.end(), config.api_keys->headers.begin(), config.api_keys->headers.end());
  if (config.jwt) dropped.emplace_back(config.jwt->header);
  if (is_for_anthropic(head)) {
    append_header(out, "X-Api-Key", key);
  } else if (head.find("Api-Key")) {
    append_header(out, "Api-Key", key);
  } else {
    append_header(out, "Authorization", "Bearer " + key);
  }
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

std::string upstream_head(const Exchange& exchange, const Upstream& upstream, const Config& config,
                          bool model_call, std::size_t body_bytes) {
  const Head& head = exchange.head();
  std::string out = fmt::format("{} {}{} HTTP/1.1\r\nHost: {}\r\n", head.method(),
                                upstream.base_path, head.target(), upstream.authority);
  HeaderNames dropped = {"Host", "Expect", "Sluice-Token"};
  if (!upstream.key.empty()) swap_in_key(out, dropped, head, upstream.key, config);
  if (model_call) {
    // Otherwise a client could pick a coding in which its usage cannot be read.
    dropped.emplace_back("Accept-Encoding");
    append_header(out, "Accept-Encoding", "identity");
  } else {
    add_forwarded(out, dropped, exchange);
  }
  if (head.find("Content-Length") || head.find("Transfer-Encoding"))
    append_header(out, "Content-Length", fmt::to_string(body_bytes));
  copy_end_to_end(out, head, std::move(dropped));
  return out + "\r\n";
}

std::string client_headers(const Head& reply, bool decoded) {
  std::string out;
  copy_end_to_end(out, reply, decoded ? HeaderNames{"Content-Encoding"} : HeaderNames());
  return out;
}

}  // namespace sluice::server
