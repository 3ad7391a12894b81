cmake_minimum_required(VERSION 3.18)
project(usher VERSION 0.1.0 LANGUAGES C CXX)

option(USHER_TESTS "Build the unit tests" OFF)
option(USHER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(USHER_FUZZ "Build the fuzz targets; needs clang" OFF)
option(USHER_SANITIZE_THREADS "Build with ThreadSanitizer instead" OFF)
option(USHER_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/flags.cmake)
include(cmake/dependencies.cmake)
include(cmake/embed.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c src/*.cc)
list(FILTER sources EXCLUDE REGEX "/src/cli/(main|standalone)\\.c$")
file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
  packs/policy.yaml src/*.table src/cli/completion/usher.* src/report/format/html/page.*
  src/signature/sigstore/public/trusted_root.json
  deploy/chart/values.yaml deploy/chart/objects/*.yaml)
embed_files("${PROJECT_BINARY_DIR}/embedded_files.c" ${embedded})

# This code runs once, or leaves the work to a server, to OpenSSL or to CEL. So its size matters more
# than its speed.
set(cold_folders audit cel/lib/kyverno cli controller doctor explain install kube oci offline/lint
  policy/convert policy/dialect/gatekeeper policy/dialect/kyverno policy/pack policy/trace
  policy_test probe report rollout scan signature source)
list(JOIN cold_folders "|" cold_folders)
set(cold_sources ${sources})
list(FILTER cold_sources INCLUDE REGEX "/src/(${cold_folders})/")
set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)

add_library(usher_core STATIC ${sources} "${PROJECT_BINARY_DIR}/embedded_files.c")
target_include_directories(usher_core PUBLIC src)
target_compile_definitions(usher_core PUBLIC _GNU_SOURCE USHER_VERSION="${PROJECT_VERSION}")
target_link_libraries(usher_core PUBLIC usher_dependencies)

add_executable(usher src/cli/main.c)
target_link_libraries(usher PRIVATE usher_core)

include(cmake/static.cmake)
include(cmake/install.cmake)

if(USHER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(USHER_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
