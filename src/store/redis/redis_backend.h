#pragma once

#include <memory>
#include <string_view>

#include "store/backend.h"
#include "store/redis/net/settings.h"

namespace sluice::detail {

/// The work of Store::redis.
std::shared_ptr<Backend> connect_to_redis(std::string_view url, RedisSettings settings);

}  // namespace sluice::detail
