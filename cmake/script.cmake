# Joins the Lua files into the one script that Redis runs, and embeds it in a C++ source.
# The joined text is also written to sluice.lua in the build folder, for luacheck.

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
file(WRITE ${PROJECT_BINARY_DIR}/sluice.lua "${clock_lua}${batch_lua}")

# Without comments, editing one does not change the script's hash.
foreach(name clock_lua batch_lua)
  string(REGEX REPLACE "(^|\n) *--[^\n]*" "\\1" ${name} "${${name}}")
endforeach()

set(sluice_embedded_script ${PROJECT_BINARY_DIR}/embedded_script.cc)
file(CONFIGURE OUTPUT ${sluice_embedded_script} @ONLY CONTENT [[
#include "store/redis/protocol/script.h"

const std::string_view sluice::detail::kClockLua = R"lua(@clock_lua@)lua";
const std::string_view sluice::detail::kBatchLua = R"lua(@batch_lua@)lua";
]])
