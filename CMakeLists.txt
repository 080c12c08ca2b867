cmake_minimum_required(VERSION 3.25)
project(sluice VERSION 0.2.0 DESCRIPTION "A distributed rate limiter" LANGUAGES CXX)

option(SLUICE_SERVER "Build the sluice program" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_GRPC "Serve Envoy over gRPC in the program" ON)
option(SLUICE_MODULE "Build the Redis module" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_TESTS "Build the tests and examples" OFF)
option(SLUICE_BENCH "Build the benchmarks" OFF)
option(SLUICE_FUZZ "Build the fuzzer; needs Clang" OFF)
option(SLUICE_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
# Designated initialisers leave out fields on purpose, and GCC takes the spare room of a small
# vector for an uninitialised value.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion
                    -Wold-style-cast -Wnon-virtual-dtor -Wno-missing-field-initializers
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
                    $<$<BOOL:${SLUICE_WERROR}>:-Werror>)

# Fair shares are worked out in doubles, which must round as they do in Lua.
add_compile_options(-ffp-contract=off)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/folders.cmake)
include(cmake/script.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
     src/support/*.cc src/algorithms/*.cc src/rules/*.cc src/store/*.cc src/limiter/*.cc)
add_library(sluice STATIC ${library_sources} ${sluice_embedded_script})
add_library(sluice::sluice ALIAS sluice)
sluice_build_by_folder(sluice)
set_target_properties(sluice PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(sluice PUBLIC cxx_std_20)
target_compile_options(sluice PRIVATE -fno-semantic-interposition -fno-plt
                       # A decision passes through many small functions.
                       $<$<CXX_COMPILER_ID:GNU>:--param=max-inline-insns-auto=60>)
target_include_directories(sluice PRIVATE src PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set(library_dependencies Threads::Threads Boost::url OpenSSL::SSL fmt::fmt PkgConfig::sluice_deps
    PkgConfig::sluice_utf8proc absl::any_invocable absl::flat_hash_map absl::flat_hash_set
    absl::inlined_vector absl::node_hash_map absl::strings absl::time)
target_link_libraries(sluice PRIVATE ${library_dependencies})

# For the project's own targets, which see the library's insides.
add_library(sluice_internal INTERFACE)
target_include_directories(sluice_internal INTERFACE src)
target_link_libraries(sluice_internal INTERFACE sluice ${library_dependencies})

if(SLUICE_SERVER)
  include(cmake/program.cmake)
endif()

if(SLUICE_MODULE)
  include(cmake/module.cmake)
endif()

include(cmake/install.cmake)
if(PROJECT_IS_TOP_LEVEL AND SLUICE_SERVER AND SLUICE_MODULE)
  include(cmake/package.cmake)
  if(SLUICE_GRPC AND NOT CMAKE_BUILD_TYPE STREQUAL "Sanitize")
    include(cmake/portable.cmake)
  endif()
endif()

if(SLUICE_TESTS OR SLUICE_BENCH)
  add_subdirectory(tests/support)
endif()
if(SLUICE_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
if(SLUICE_BENCH)
  add_subdirectory(bench)
endif()
if(SLUICE_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
