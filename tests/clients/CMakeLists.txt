# The distribution's own Python is the one that has the packages that ./run installs.
find_program(SLUICE_PYTHON python3 HINTS /usr/bin REQUIRED)
add_test(NAME Clients.python COMMAND ${SLUICE_PYTHON} -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/python)

file(GLOB suites CONFIGURE_DEPENDS *.test.js node/*.test.js)
foreach(suite IN LISTS suites)
  cmake_path(GET suite STEM name)
  add_test(NAME Clients.${name} COMMAND node ${suite})
endforeach()

get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT
                     "SLUICE_TEST_PROGRAM=$<TARGET_FILE:sluice_program>;SLUICE_PYTHON=${SLUICE_PYTHON}")
