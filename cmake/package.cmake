# The Debian package: the program, the module and a systemd unit.

set(only_in_package COMPONENT package EXCLUDE_FROM_ALL)
install(TARGETS sluice_program ${only_in_package})
install(PROGRAMS $<TARGET_FILE:sluice_module> DESTINATION lib/sluice ${only_in_package})
install(FILES packaging/sluice.service DESTINATION /lib/systemd/system ${only_in_package})
install(FILES packaging/default DESTINATION /etc/default RENAME sluice ${only_in_package})
install(FILES examples/rules.yaml DESTINATION /etc/sluice ${only_in_package})
install(FILES LICENSE DESTINATION share/doc/sluice RENAME copyright ${only_in_package})
install(DIRECTORY docs examples DESTINATION share/doc/sluice ${only_in_package})

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} sluice package /)
set(CPACK_PACKAGE_CONTACT "The Sluice project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Limits that many processes share through Redis.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, tzdata")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/conffiles
                                       ${PROJECT_SOURCE_DIR}/packaging/prerm)
include(CPack)
