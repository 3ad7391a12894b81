# usher-static: the objects of `usher`, linked a second time with the static libraries. It is built
# only when asked for, since not every distribution ships those.

# pkg-config has also given the libraries that these need in turn, such as abseil for a newer RE2.
set(static_libraries ${libraries_STATIC_LIBRARIES})
# libuv's archive is libuv_a.a in some releases and libuv.a in others.
find_library(USHER_LIBUV_ARCHIVE NAMES libuv.a libuv_a.a HINTS ${libraries_STATIC_LIBRARY_DIRS})
if(USHER_LIBUV_ARCHIVE)
  list(TRANSFORM static_libraries REPLACE "^uv$" "${USHER_LIBUV_ARCHIVE}")
endif()

add_executable(usher-static EXCLUDE_FROM_ALL $<TARGET_OBJECTS:usher> src/cli/standalone.c)
add_dependencies(usher-static usher)
# An empty property keeps CMake from adding -pie or -no-pie, either of which undoes -static-pie.
set_property(TARGET usher-static PROPERTY POSITION_INDEPENDENT_CODE)
set_property(TARGET usher-static PROPERTY LINKER_LANGUAGE CXX)
target_compile_options(usher-static PRIVATE -fPIE)
target_include_directories(usher-static PRIVATE ${libraries_INCLUDE_DIRS})
target_link_directories(usher-static PRIVATE ${libraries_STATIC_LIBRARY_DIRS})
target_link_libraries(usher-static PRIVATE $<TARGET_FILE:usher_core>
  -Wl,--start-group ${static_libraries} -Wl,--end-group -pthread m)
# scripts/image reads the map to learn whose licences go with the binary.
target_link_options(usher-static PRIVATE -static-pie -s
  "LINKER:-Map=${PROJECT_BINARY_DIR}/usher-static.map")

# Not every linker can extend its own script.
include(CheckLinkerFlag)
set(static_script "LINKER:-T,${CMAKE_CURRENT_LIST_DIR}/static.ld")
check_linker_flag(C "${static_script}" USHER_EXTENDS_LINKER_SCRIPT)
if(USHER_EXTENDS_LINKER_SCRIPT)
  target_link_options(usher-static PRIVATE "${static_script}")
endif()

# OpenSSL's tables of pointers need some 600 kB of relocations in the older form.
check_linker_flag(C LINKER:--fatal-warnings,-z,pack-relative-relocs USHER_PACKS_RELOCATIONS)
include(CheckCSourceCompiles)
check_c_source_compiles("#include <features.h>
  #if !__GLIBC_PREREQ(2, 36)
  #error this C library cannot read them
  #endif
  int main(void) { return 0; }" USHER_READS_PACKED_RELOCATIONS)
if(USHER_PACKS_RELOCATIONS AND USHER_READS_PACKED_RELOCATIONS)
  target_link_options(usher-static PRIVATE LINKER:-z,pack-relative-relocs)
endif()
