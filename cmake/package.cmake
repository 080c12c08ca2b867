# The Debian packages: sluice has the program, the module and a systemd unit, and libsluice-dev
# has the library.

set(only_in_package COMPONENT program EXCLUDE_FROM_ALL)
install(TARGETS sluice_program ${only_in_package})
install(TARGETS sluice_module DESTINATION lib/sluice PERMISSIONS ${module_permissions}
        ${only_in_package})
install(FILES packaging/sluice.service DESTINATION /lib/systemd/system ${only_in_package})
install(FILES packaging/default DESTINATION /etc/default RENAME sluice ${only_in_package})
install(FILES examples/rules.yaml DESTINATION /etc/sluice ${only_in_package})
install(FILES LICENSE DESTINATION share/doc/sluice RENAME copyright ${only_in_package})
install(DIRECTORY docs examples DESTINATION share/doc/sluice ${only_in_package})
install(FILES LICENSE DESTINATION share/doc/libsluice-dev RENAME copyright COMPONENT library_notice
        EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL program library library_notice)
set(CPACK_PACKAGE_CONTACT "The Sluice project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME sluice)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PROGRAM_DESCRIPTION "Limits that many processes share through Redis.")
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_DEPENDS "ca-certificates, tzdata")
set(CPACK_DEBIAN_PROGRAM_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/conffiles
                                               ${PROJECT_SOURCE_DIR}/packaging/prerm)

set(CPACK_COMPONENT_LIBRARY_GROUP dev)
set(CPACK_COMPONENT_LIBRARY_NOTICE_GROUP dev)
set(CPACK_DEBIAN_DEV_PACKAGE_NAME libsluice-dev)
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEV_DESCRIPTION "The C++ library: headers, a static archive and CMake files.")
# What dependencies.cmake looks for. The archive links only with the Boost that it was built with.
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS
    libboost-url${Boost_VERSION_MAJOR}.${Boost_VERSION_MINOR}-dev libabsl-dev libfmt-dev
    libhiredis-dev libre2-dev libssl-dev libutf8proc-dev libyaml-cpp-dev pkgconf)
list(JOIN CPACK_DEBIAN_DEV_PACKAGE_DEPENDS ", " CPACK_DEBIAN_DEV_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_DEV_PACKAGE_RECOMMENDS "ca-certificates, tzdata")
include(CPack)
