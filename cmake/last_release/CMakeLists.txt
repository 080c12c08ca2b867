# Builds the last release from its unpacked source, to test and measure the working tree against it.
cmake_minimum_required(VERSION 3.25)
project(last_release LANGUAGES CXX)

set(SLUICE_SERVER ON)
set(SLUICE_MODULE ON)
set(SLUICE_GRPC OFF)
add_subdirectory(${PROJECT_BINARY_DIR}/source bin)

add_executable(sluice_caller ../../bench/peers/caller.cc)
target_link_libraries(sluice_caller PRIVATE sluice)
