#include "replay/clients.h"

#include <fmt/format.h>

#include "replay/words.h"
#include "support/text.h"

namespace sluice::replay {
namespace {

std::string_view first_hop(std::string_view list) { return without_spaces(take_before(list, ",")); }

std::string_view take_last_hop(std::string_view& list) {
  const std::size_t comma = list.rfind(',');
  const std::string_view hop = without_spaces(list.substr(comma + 1));
  list = list.substr(0, comma == std::string_view::npos ? 0 : comma);
  return hop;
}

/// The address may have a port that the hop lacks.
bool is_same_hop(std::string_view address, std::string_view hop) {
  return address == hop || address.starts_with(fmt::format("{}:", hop)) ||
         address.starts_with(fmt::format("[{}]", hop));
}

bool names_another(std::string_view forwarded, std::string_view address) {
  const std::string_view first = first_hop(forwarded);
  return !is_same_hop(address, first) &&
         (is_like_address(first) || is_like_address(take_last_hop(forwarded)));
}

}  // namespace

std::string_view Clients::pick(Origin origin, std::int64_t line) {
  auto [peer, forwarded, may_be_list] = origin;
  const bool is_list =
      (may_be_list || derivation_.client) && peer.find(',') != std::string_view::npos;
  if (is_list) forwarded = peer;
  // Envoy logs no peer, but adds it to the header.
  if (is_list || peer.empty()) peer = take_last_hop(forwarded);
  any_picked_ = true;
  if (forwarded.empty()) return peer;

  const std::string_view taken = is_list && !derivation_.client ? first_hop(forwarded) : peer;
  if (forwarded_line_ == 0 && (is_list || names_another(forwarded, peer))) {
    forwarded_line_ = line;
    taken_there_ = taken;
  }
  if (!derivation_.client) return taken;
  client_ = derivation_.client(peer, forwarded);
  any_behind_proxy_ = any_behind_proxy_ || !is_same_hop(peer, client_);
  return client_;
}

std::optional<std::string> Clients::note() const {
  if (!any_picked_ || any_behind_proxy_) return std::nullopt;
  if (forwarded_line_ == 0) {
    if (!derivation_.client) return std::nullopt;
    return "--trusted-proxy changes nothing, since the trace has no forwarded addresses";
  }
  return fmt::format("line {} has forwarded addresses, and {} is taken for the client; {}",
                     forwarded_line_, detail::in_quotes(taken_there_),
                     derivation_.client
                         ? "--trusted-proxy changes no request's client"
                         : "name the proxies with --trusted-proxy to read them as the server does");
}

}  // namespace sluice::replay
