include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sluice)
install(TARGETS sluice EXPORT sluice-targets)
install(DIRECTORY include/sluice TYPE INCLUDE)
install(EXPORT sluice-targets NAMESPACE sluice:: DESTINATION ${package_folder})
# Every release keeps the API of those before it.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/sluice-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES cmake/sluice-config.cmake cmake/dependencies.cmake
              ${PROJECT_BINARY_DIR}/sluice-config-version.cmake DESTINATION ${package_folder})
if(SLUICE_SERVER)
  install(TARGETS sluice_program)
endif()
if(SLUICE_MODULE)
  # Redis refuses a module that is not executable.
  install(PROGRAMS $<TARGET_FILE:sluice_module> DESTINATION lib/sluice)
endif()
