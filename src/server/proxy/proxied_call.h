#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rules/check.h"
#include "server/config/config.h"
#include "server/http/message.h"
#include "server/models/model_request.h"
#include "server/proxy/lone_refusals.h"

namespace sluice::server {

/// An upstream that a call may go to, and what the call would meet there.
struct Destination {
  UpstreamPtr upstream;
  detail::Checks checks;
  /// Null if the file has none for the call.
  const Price* price = nullptr;
  Tokens estimate;
  /// Set if any of the checks adapts.
  std::optional<LoneRefusals::Caller> adapts;

  /// Whether any of the checks counts tokens or money.
  [[nodiscard]] bool has_budget() const {
    return std::ranges::any_of(
        checks, [](const detail::Check& check) { return is_model_unit(check.label.unit); });
  }
};

/// A client's request, read and matched, but not yet admitted.
struct ProxiedCall {
  ExchangePtr exchange;
  ConfigPtr config;
  Attributes attributes;
  Provider provider = Provider::openai;
  std::shared_ptr<HeldBody> body;
  /// The body came compressed, and goes on plain.
  bool decompressed = false;

  /// Set if the reply is to be read for its usage.
  std::optional<ModelRoute> route;
  /// Only for a known route.
  ModelRequest request;
  /// The body asks for a usage event that the client did not ask for.
  bool added_usage = false;

  /// In the order in which they are tried. There is at least one.
  std::vector<Destination> destinations;

  [[nodiscard]] bool is_model_call() const { return route && route->is_known; }
};

}  // namespace sluice::server
