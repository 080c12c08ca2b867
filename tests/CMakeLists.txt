find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

add_executable(sluice_worker worker/worker.cc)
target_link_libraries(sluice_worker PRIVATE sluice)

file(GLOB sources CONFIGURE_DEPENDS compat/*.cc conformance/*.cc limiter/*.cc program/*.cc
     redis/*.cc rules/*.cc server/*.cc simulation/*.cc)
add_executable(sluice_tests ${sources})
sluice_build_by_folder(sluice_tests)
target_link_libraries(sluice_tests PRIVATE sluice_test_support sluice_server GTest::gmock_main
                                           ZLIB::ZLIB)
# Optimising the tests' own code would only slow the build.
target_compile_options(sluice_tests PRIVATE -O0)
target_compile_definitions(sluice_tests PRIVATE SLUICE_WORKER="$<TARGET_FILE:sluice_worker>"
                           SLUICE_SIMULATED_SEEDS=$<IF:$<CONFIG:Sanitize>,150,1500>)
add_dependencies(sluice_tests sluice_worker)
gtest_discover_tests(sluice_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                     TEST_FILTER -*DISABLED_*)

if(NOT CMAKE_BUILD_TYPE STREQUAL "Sanitize")
  file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/sluice/*.h)
  add_test(NAME Package.EachHeaderCompilesAlone
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -I ${PROJECT_SOURCE_DIR}/include
                   ${headers})
  foreach(name IN ITEMS debian library tarball)
    add_test(NAME Package.${name} COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/package/${name}.test.js)
    set_tests_properties(Package.${name} PROPERTIES TIMEOUT 900
                         ENVIRONMENT SLUICE_TEST_PROGRAM=$<TARGET_FILE:sluice_program>)
  endforeach()
  # One builds the library again, on every core, and the other builds in this very folder.
  set_tests_properties(Package.library Package.tarball PROPERTIES RUN_SERIAL ON)
endif()

if(NOT CMAKE_BUILD_TYPE STREQUAL "Sanitize")
  add_subdirectory(clients)
endif()

# Programs written against a release, which are never edited.
file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} compat/*/*.cc)
foreach(program IN LISTS programs)
  string(MAKE_C_IDENTIFIER ${program} name)
  add_executable(${name} ${program})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE sluice)
  add_test(NAME Compat.${name} COMMAND ${name})
endforeach()

# The program as its users meet it: through gateways, SDKs and a browser.
file(GLOB suites CONFIGURE_DEPENDS end_to_end/*.test.js)
foreach(suite IN LISTS suites)
  cmake_path(GET suite STEM name)
  add_test(NAME EndToEnd.${name} COMMAND node ${suite})
  set_tests_properties(EndToEnd.${name} PROPERTIES
                       ENVIRONMENT SLUICE_TEST_PROGRAM=$<TARGET_FILE:sluice_program>)
endforeach()

# Users of a release's flags, commands and routes, which are never edited either.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} compat/*/*.test.js)
foreach(suite IN LISTS suites)
  string(MAKE_C_IDENTIFIER ${suite} name)
  add_test(NAME Compat.${name} COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
  set_tests_properties(Compat.${name} PROPERTIES
                       ENVIRONMENT SLUICE_TEST_PROGRAM=$<TARGET_FILE:sluice_program>)
endforeach()
