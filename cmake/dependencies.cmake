# What the library needs. Also installed, for find_package(sluice).
find_package(Threads REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
find_package(OpenSSL 3 REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
# These have CMake packages only in some versions, and pkg-config files in all.
find_package(PkgConfig REQUIRED)
pkg_check_modules(sluice_deps REQUIRED IMPORTED_TARGET hiredis re2 yaml-cpp)
pkg_check_modules(sluice_utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
# Its pkg-config file passes on a definition that is only for building it.
set_target_properties(PkgConfig::sluice_utf8proc PROPERTIES INTERFACE_COMPILE_OPTIONS "")
