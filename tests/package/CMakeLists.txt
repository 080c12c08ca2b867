# A user's project, built against an installed Sluice.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)
find_package(sluice 0.1 REQUIRED)
add_executable(user ../../examples/basic.cc)
target_link_libraries(user PRIVATE sluice::sluice)
