file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(sluice_bench ${sources})
target_link_libraries(sluice_bench PRIVATE sluice_test_support)
