# Joins the Lua files into the two scripts that Redis runs, and embeds them in a C++ source.
# The joined texts are also written to the build folder, for luacheck.

set(lua_folder ${PROJECT_SOURCE_DIR}/src/store/redis/protocol/lua)
set(lua_parts common fixed_window weighted_window bucket token_bucket leaky_bucket sliding_window
              sliding_log concurrency decide verbs batch)

function(sluice_read_lua out)
  set(joined "")
  foreach(part IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${lua_folder}/${part}.lua)
    file(READ ${lua_folder}/${part}.lua text)
    string(APPEND joined "${text}")
  endforeach()
  set(${out} "${joined}" PARENT_SCOPE)
endfunction()

sluice_read_lua(clock_lua clock)
sluice_read_lua(batch_lua ${lua_parts})
sluice_read_lua(news_lua news)
file(WRITE ${PROJECT_BINARY_DIR}/sluice.lua "${clock_lua}${batch_lua}")
file(WRITE ${PROJECT_BINARY_DIR}/sluice-news.lua "${clock_lua}${news_lua}")

# Without comments, editing one does not change the script's hash.
foreach(name clock_lua batch_lua news_lua)
  string(REGEX REPLACE "(^|\n) *--[^\n]*" "\\1" ${name} "${${name}}")
endforeach()

set(sluice_embedded_script ${PROJECT_BINARY_DIR}/embedded_script.cc)
file(CONFIGURE OUTPUT ${sluice_embedded_script} @ONLY CONTENT [[
#include "store/redis/protocol/script.h"

const std::string_view sluice::detail::kClockLua = R"lua(@clock_lua@)lua";
const std::string_view sluice::detail::kBatchLua = R"lua(@batch_lua@)lua";
const std::string_view sluice::detail::kNewsLua = R"lua(@news_lua@)lua";
]])
