# The sluice program. All but its command line is a library, so that tests can call its parts.

find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)
find_package(CLI11 CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

file(GLOB assets CONFIGURE_DEPENDS src/server/dashboard/*.html src/server/dashboard/*.css
     src/server/dashboard/*.js docs/openapi.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
set(asset_table "")
foreach(asset IN LISTS assets)
  file(READ ${asset} text)
  cmake_path(GET asset FILENAME name)
  string(APPEND asset_table "      {\"/${name}\", R\"asset(${text})asset\"},\n")
endforeach()
file(CONFIGURE OUTPUT assets.cc @ONLY CONTENT [[
#include "wire/assets.h"

const std::map<std::string_view, std::string_view>& sluice::assets::by_path() {
  static const std::map<std::string_view, std::string_view> files{
@asset_table@  };
  return files;
}
]])

file(GLOB_RECURSE server_sources CONFIGURE_DEPENDS src/wire/*.cc src/server/*.cc src/replay/*.cc
     src/admin/*.cc)
if(SLUICE_GRPC)
  list(FILTER server_sources EXCLUDE REGEX "/grpc/absent\\.cc$")
else()
  list(FILTER server_sources EXCLUDE REGEX "/grpc/grpc_(server|listener)\\.cc$")
endif()
add_library(sluice_server STATIC ${server_sources} ${PROJECT_BINARY_DIR}/assets.cc)
sluice_build_by_folder(sluice_server)
target_compile_options(sluice_server PRIVATE -fno-plt)
target_compile_definitions(sluice_server PUBLIC SLUICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(sluice_server PUBLIC sluice_internal Boost::json
                                    PRIVATE spdlog::spdlog_header_only PkgConfig::zstd ZLIB::ZLIB)

file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.cc)
# Objects, so that the portable program is linked from the same ones.
add_library(sluice_commands OBJECT ${command_sources})
sluice_build_by_folder(sluice_commands)
target_link_libraries(sluice_commands PUBLIC sluice_server PRIVATE CLI11::CLI11)

add_executable(sluice_program)
set_target_properties(sluice_program PROPERTIES OUTPUT_NAME sluice)
target_link_libraries(sluice_program PRIVATE sluice_commands)

if(SLUICE_GRPC)
  include(cmake/grpc.cmake)
  target_link_libraries(sluice_server PRIVATE sluice_rls)
  target_link_libraries(sluice_program PRIVATE sluice_rls)
endif()
