#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/models/base/model_api.h"

namespace sluice::server {

/// A POST that may use tokens.
struct ModelRoute {
  const ModelApi* api = nullptr;
  Endpoint endpoint;
  /// False for a route that no API here has.
  bool is_known = false;
};

// A path must be in its normal form.

/// Nothing for a route that is known to use no tokens.
std::optional<ModelRoute> find_model_route(std::string_view path);

/// The model or the deployment that a path names. Empty if there is none.
std::string model_in_path(std::string_view path);

}  // namespace sluice::server
