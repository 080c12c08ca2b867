#pragma once

#include <string>
#include <string_view>

#include "sluice/request.h"

namespace sluice::detail {

std::string id_key(std::string_view id);

/// The same for two requests that differ only in the order of their parts or in spelt-out defaults.
std::string request_digest(const Attributes& attributes, const Cost& cost);

}  // namespace sluice::detail
