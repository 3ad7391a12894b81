# The libraries, all from the distribution, gathered in one target.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET openssl>=3 libuv re2 yaml-0.1 zlib)

add_library(usher_dependencies INTERFACE)
target_link_libraries(usher_dependencies INTERFACE PkgConfig::libraries Threads::Threads m)
