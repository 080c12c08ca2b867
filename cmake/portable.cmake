# The portable program: the objects of the usual one, linked with static archives of everything
# but the C library. That stays shared, so that names are looked up as the system is set to.
# The target sluice_tarball packs it. Neither is part of an ordinary build.

set(libraries boost_url boost_json boost_container grpc++_reflection ${grpc_STATIC_LIBRARIES}
              ${sluice_deps_STATIC_LIBRARIES} ${sluice_utf8proc_STATIC_LIBRARIES}
              ${zstd_STATIC_LIBRARIES} ssl crypto z stdc++ gcc_eh)
list(REMOVE_DUPLICATES libraries)
list(REMOVE_ITEM libraries c dl m pthread rt)
set(archives "")
set(missing_archives "")
foreach(library IN LISTS libraries)
  unset(archive)
  find_library(archive lib${library}.a HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} NO_CACHE)
  if(archive)
    list(APPEND archives ${archive})
  else()
    list(APPEND missing_archives lib${library}.a)
  endif()
endforeach()

if(missing_archives)
  add_custom_target(sluice_tarball VERBATIM
    COMMAND ${CMAKE_COMMAND} -E echo "The tarball needs static archives that this system lacks."
            "Build it on Debian 12, or install:" ${missing_archives}
    COMMAND ${CMAKE_COMMAND} -E false)
  return()
endif()

file(GLOB portable_sources CONFIGURE_DEPENDS src/portable/*.cc)
add_executable(sluice_portable EXCLUDE_FROM_ALL ${portable_sources}
               $<TARGET_OBJECTS:sluice_commands> $<TARGET_OBJECTS:sluice_rls>)
set_target_properties(sluice_portable PROPERTIES OUTPUT_NAME sluice RUNTIME_OUTPUT_DIRECTORY portable)
target_include_directories(sluice_portable SYSTEM PRIVATE ${OPENSSL_INCLUDE_DIR}
                           $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
# Our own archives go by file, since their targets would bring the shared libraries along.
add_dependencies(sluice_portable sluice_server sluice)
target_link_libraries(sluice_portable PRIVATE $<TARGET_FILE:sluice_server> $<TARGET_FILE:sluice>
                      -Wl,--start-group ${archives} -Wl,--end-group Threads::Threads)
target_link_options(sluice_portable PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)

set(only_in_tarball COMPONENT tarball EXCLUDE_FROM_ALL)
file(READ packaging/sluice.service unit)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS packaging/sluice.service)
string(REPLACE /usr/bin/sluice /usr/local/bin/sluice unit "${unit}")
file(CONFIGURE OUTPUT portable/sluice.service CONTENT "@unit@" @ONLY)
install(TARGETS sluice_portable DESTINATION bin ${only_in_tarball})
install(TARGETS sluice_module DESTINATION lib/sluice PERMISSIONS ${module_permissions}
        ${only_in_tarball})
install(FILES ${PROJECT_BINARY_DIR}/portable/sluice.service DESTINATION lib/systemd/system
        ${only_in_tarball})
# Not in etc, where unpacking an upgrade would overwrite the operator's files.
install(FILES packaging/default DESTINATION share/sluice/etc/default RENAME sluice ${only_in_tarball})
install(FILES examples/rules.yaml DESTINATION share/sluice/etc/sluice ${only_in_tarball})
install(FILES LICENSE README.md DESTINATION share/doc/sluice ${only_in_tarball})
install(DIRECTORY docs examples DESTINATION share/doc/sluice ${only_in_tarball})

# A file of each library that is compiled in from its headers.
set(headers "")
foreach(name IN ITEMS boost/version.hpp CLI/CLI.hpp fmt/format.h spdlog/spdlog.h)
  unset(header)
  find_file(header ${name} NO_CACHE)
  list(APPEND headers ${header})
endforeach()

add_custom_target(sluice_tarball VERBATIM
  COMMAND ${PROJECT_SOURCE_DIR}/packaging/tarball.sh ${PROJECT_BINARY_DIR}
          sluice-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR} ${archives} ${headers}
  COMMENT "Packing the tarball")
add_dependencies(sluice_tarball sluice_portable sluice_module)
