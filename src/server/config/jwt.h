#pragma once

#include <filesystem>

#include "rules/yaml_field.h"
#include "server/config/upstreams.h"
#include "server/jwt/tokens.h"

namespace sluice::server {

/// Key files are found from `folder`. Throws ConfigError.
JwtPolicy read_jwt(const detail::YamlField& section, const std::filesystem::path& folder,
                   std::vector<std::string>& warnings);

/// Its `base_path` is the whole target, with any query. Throws std::invalid_argument.
UpstreamUrl parse_jwks_url(std::string_view text);

}  // namespace sluice::server
