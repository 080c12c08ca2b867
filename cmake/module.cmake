# The Redis module. It needs only the C library, so it can be copied to the Redis host.

file(GLOB module_sources CONFIGURE_DEPENDS
     src/module/*.cc src/algorithms/*.cc src/store/redis/protocol/values.cc
     src/portable/older_glibc.cc)
list(FILTER module_sources EXCLUDE REGEX "/(clock|time_zones)\\.cc$")
add_library(sluice_module_core OBJECT ${module_sources})
sluice_build_by_folder(sluice_module_core)
set_target_properties(sluice_module_core PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                    CXX_VISIBILITY_PRESET hidden)
target_include_directories(sluice_module_core PUBLIC src)
# It runs inside a Redis that has no sanitizer's runtime.
target_compile_options(sluice_module_core PUBLIC -fno-sanitize=all)
target_link_options(sluice_module_core PUBLIC -fno-sanitize=all -static-libstdc++ -static-libgcc
                    LINKER:--no-undefined,--version-script=${PROJECT_SOURCE_DIR}/src/module/exports.map)

function(sluice_add_module target name clock)
  add_library(${target} MODULE ${clock})
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name})
  target_link_libraries(${target} PRIVATE sluice_module_core)
endfunction()

sluice_add_module(sluice_module sluice-module src/module/clock.cc)
