add_executable(sluice_fuzz fuzzer.cc ../server/parsers.cc ../support/samples.cc
               ${PROJECT_SOURCE_DIR}/src/module/program.cc)
target_include_directories(sluice_fuzz PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(sluice_fuzz PRIVATE sluice_server)
target_link_options(sluice_fuzz PRIVATE -fsanitize=fuzzer)
