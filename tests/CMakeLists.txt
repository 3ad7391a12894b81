# Each unit/LAYER/NAME_test.c is a program of its own, called LAYER_NAME_test.
# Each tools/NAME.c is a program that the other tests or the scripts run.

pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support CONFIGURE_DEPENDS unit/support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC unit)
target_compile_definitions(test_support PUBLIC PROJECT_ROOT="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC usher_core PkgConfig::cmocka)

file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/unit" unit/*_test.c)
foreach(test IN LISTS tests)
  string(REGEX REPLACE "\\.c$" "" name "${test}")
  string(REPLACE "/" "_" name "${name}")
  add_executable(${name} unit/${test})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

add_custom_target(tools)
file(GLOB tools CONFIGURE_DEPENDS tools/*.c)
foreach(tool IN LISTS tools)
  get_filename_component(name "${tool}" NAME_WE)
  add_executable(${name} "${tool}")
  target_link_libraries(${name} PRIVATE usher_core)
  add_dependencies(tools ${name})
endforeach()

add_test(NAME cel_reference_is_current
  COMMAND cel_reference --check "${PROJECT_SOURCE_DIR}/docs/cel-functions.md")

# Never built: this tells clang-tidy how to read the fuzz targets, which have a build of their own.
file(GLOB_RECURSE fuzz_sources CONFIGURE_DEPENDS fuzz/*.c)
add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
target_include_directories(fuzz_sources PRIVATE fuzz)
target_link_libraries(fuzz_sources PRIVATE test_support)
