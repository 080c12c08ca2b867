#pragma once

#include <string_view>

namespace sluice::assets {

// Files that the build embeds in the program.

extern const std::string_view dashboard_html;
extern const std::string_view dashboard_js;
extern const std::string_view page_css;
extern const std::string_view openapi_json;

}  // namespace sluice::assets
