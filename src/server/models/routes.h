#pragma once

#include <optional>
#include <string_view>

#include "server/models/base/model_api.h"

namespace sluice::server {

/// A POST that may use tokens.
struct ModelRoute {
  const ModelApi* api = nullptr;
  Endpoint endpoint;
  /// False for a route that no API here has.
  bool is_known = false;

  [[nodiscard]] bool is_surely_a_model() const { return is_known && !endpoint.has_common_path; }
};

ModelRoute unknown_route();

// A path must be in its normal form.

/// Nothing for a route that is known to use no tokens.
std::optional<ModelRoute> find_model_route(std::string_view path);

/// Without a final slash, and the ;parameters of the last segment, which some servers ignore.
std::string_view without_ending(std::string_view path);

}  // namespace sluice::server
