#pragma once

#include <string_view>

#include "limiter/decide/context.h"
#include "sluice/admin.h"

// Limiter::overrides and bans. They read the store itself, not this instance's copy.
namespace sluice::detail {

Page<StoredOverride> list_overrides(const Context& context, std::string_view cursor);
Page<Ban> list_bans(const Context& context, std::string_view cursor);

}  // namespace sluice::detail
