file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(sluice_bench ${sources})
sluice_build_by_folder(sluice_bench)
target_link_libraries(sluice_bench PRIVATE sluice_test_support)
