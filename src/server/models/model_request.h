#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/models/routes.h"

namespace sluice::server {

/// What the proxy needs to know of a call to a model.
struct ModelRequest {
  std::string model;
  detail::Amount input = 0;
  /// What its files and earlier turns, which cannot be read here, may add to that.
  detail::Amount unseen_input = 0;
  std::optional<detail::Amount> output_cap;
  detail::Amount choices = 1;
  bool streams = false;
  bool in_background = false;
  bool asks_for_usage = false;
  /// Which of the body's members is stream_options.
  std::optional<std::size_t> options_place;
};

/// For a known route. Throws a Refusal with status 400.
ModelRequest read_model_request(const ModelRoute& route, std::string_view body,
                                const ProxyPolicy& policy);

/// Sets stream_options.include_usage, and leaves the rest of the body's bytes as they are.
void ask_for_usage(std::string& body, const ModelRequest& request);

}  // namespace sluice::server
