#pragma once

#include <map>
#include <string_view>

namespace sluice::assets {

/// The files that the build embeds in the program. A path is a slash and the file's name.
const std::map<std::string_view, std::string_view>& by_path();

}  // namespace sluice::assets
