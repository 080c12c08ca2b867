foreach(example basic agent_loop)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE sluice::sluice)
endforeach()

add_test(NAME Example.Basic COMMAND basic)
set_tests_properties(Example.Basic PROPERTIES PASS_REGULAR_EXPRESSION "3: allowed, 0 left.4: denied")
add_test(NAME Example.AgentLoop COMMAND agent_loop)
set_tests_properties(Example.AgentLoop PROPERTIES
  PASS_REGULAR_EXPRESSION "estimated 112500, used 22500, charged 22500; at most [1-3] calls")
