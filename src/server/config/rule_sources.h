#pragma once

#include "server/config/config.h"

namespace sluice::server {

/// Checks where the attributes in `limit_from`, `anchor_from` and `ignore_case` come from. Throws
/// ConfigError.
void check_rule_sources(const Config& config, const detail::YamlField& root);

}  // namespace sluice::server
