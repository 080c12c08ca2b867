# Real servers and clients, for the tests and the benchmarks.

# Far enough ahead that real time removes no key while a manual clock is in use.
set(expiry_shift SLUICE_EXPIRY_SHIFT_MS=5000000000000)
sluice_add_module(sluice_timed_module sluice-timed-module ../module/manual_clock.cc)
target_compile_definitions(sluice_timed_module PRIVATE ${expiry_shift})

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(sluice_test_support STATIC ${sources})
sluice_build_by_folder(sluice_test_support)
target_compile_options(sluice_test_support PRIVATE -O0)
target_include_directories(sluice_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(sluice_test_support PUBLIC sluice_internal Boost::json)
target_compile_definitions(sluice_test_support PUBLIC ${expiry_shift}
  SLUICE_SOURCE="${PROJECT_SOURCE_DIR}"
  SLUICE_TOOLS="${PROJECT_SOURCE_DIR}/build/tools"
  SLUICE_PROGRAM="$<TARGET_FILE:sluice_program>"
  SLUICE_MODULE="$<TARGET_FILE:sluice_module>"
  SLUICE_TIMED_MODULE="$<TARGET_FILE:sluice_timed_module>")
add_dependencies(sluice_test_support sluice_program sluice_module sluice_timed_module)
