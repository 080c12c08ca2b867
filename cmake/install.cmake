include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sluice)
install(TARGETS sluice EXPORT sluice-targets COMPONENT library)
install(DIRECTORY include/sluice TYPE INCLUDE COMPONENT library)
install(EXPORT sluice-targets NAMESPACE sluice:: DESTINATION ${package_folder} COMPONENT library)
# Every release keeps the API of those before it.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/sluice-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES cmake/sluice-config.cmake cmake/dependencies.cmake
              ${PROJECT_BINARY_DIR}/sluice-config-version.cmake
        DESTINATION ${package_folder} COMPONENT library)
if(SLUICE_SERVER)
  install(TARGETS sluice_program)
endif()
if(SLUICE_MODULE)
  # Redis refuses a module that is not executable.
  set(module_permissions OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                         WORLD_EXECUTE)
  install(TARGETS sluice_module DESTINATION lib/sluice PERMISSIONS ${module_permissions})
endif()
