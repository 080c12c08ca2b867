# Real servers and clients, for the tests and the benchmarks.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(sluice_test_support STATIC ${sources})
target_include_directories(sluice_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(sluice_test_support PUBLIC sluice_internal Boost::json)
target_compile_definitions(sluice_test_support PUBLIC SLUICE_PROGRAM="$<TARGET_FILE:sluice_program>")
add_dependencies(sluice_test_support sluice_program)
