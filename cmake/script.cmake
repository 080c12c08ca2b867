# Embeds the Lua files in a C++ source. For luacheck, it also joins them as script.cc does, with
# every algorithm and verb, and writes those scripts to the folder lua/ of the build.

set(lua_folder ${PROJECT_SOURCE_DIR}/src/store/redis/protocol/lua)
file(GLOB lua_files CONFIGURE_DEPENDS ${lua_folder}/*.lua)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${lua_files})

set(lua_table "")
foreach(path IN LISTS lua_files)
  get_filename_component(name ${path} NAME_WE)
  file(READ ${path} lua_text_${name})
  # Without comments, editing one does not change a script's hash.
  string(REGEX REPLACE "(^|\n) *--[^\n]*" "\\1" code "${lua_text_${name}}")
  string(APPEND lua_table "      {\"${name}\", R\"lua(${code})lua\"},\n")
endforeach()

function(sluice_join_lua script)
  set(joined "")
  foreach(name IN ITEMS clock ${ARGN})
    string(APPEND joined "${lua_text_${name}}")
  endforeach()
  file(WRITE ${PROJECT_BINARY_DIR}/lua/${script}.lua "${joined}")
endfunction()

set(lua_algorithms common fixed_window weighted_window bucket token_bucket leaky_bucket
                   sliding_window sliding_log concurrency read_string)
sluice_join_lua(batch ${lua_algorithms} program read_together read_apart decide record run revisit
                reset erase block clear adaptation fair_shares shared attend batch)
sluice_join_lua(lone ${lua_algorithms} lone)
sluice_join_lua(news news)
sluice_join_lua(amend amend)
sluice_join_lua(probe probe)

set(sluice_embedded_script ${PROJECT_BINARY_DIR}/embedded_script.cc)
file(CONFIGURE OUTPUT ${sluice_embedded_script} @ONLY CONTENT [[
#include "store/redis/protocol/script.h"

std::string_view sluice::detail::lua_file(std::string_view name) {
  // Never destroyed, since a store's thread may outlive main.
  static const auto* const files = new std::map<std::string_view, std::string_view>{
@lua_table@  };
  return files->at(name);
}
]])
