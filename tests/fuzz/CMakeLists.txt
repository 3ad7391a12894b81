# Each NAME.c is a libFuzzer program, fuzz_NAME. scripts/fuzz builds and runs them.

if(NOT CMAKE_C_COMPILER_ID STREQUAL Clang OR NOT USHER_SANITIZE)
  message(FATAL_ERROR "USHER_FUZZ needs clang and USHER_SANITIZE")
endif()

# The pure layers, and the parsers of the others. host/files.c and net/client.c are left out, so a
# target that came to read a file or dial a server through them would not link.
set(patterns "(base|data|cel|signature|k8s|policy|offline|policy_test)/.*"
  "doctor/(evidence/(refusal|symptom)|samples/resource_bounds)" host/file_names
  "kube/(config/(config|files|user)|reply|reply_check)"
  "net/(address|client_socks|http|http_head|proxy|url)" "oci/(credentials|manifest|replies)"
  probe/target "report/(changes|junit|markup|remarks|trace_text|wording)"
  "source/(files|fixtures|objects|preview|skipped)" webhook/http/route)
# CMake allows only nine groups in one regular expression, so each pattern is applied by itself.
set(all_sources ${sources})
set(sources)
foreach(pattern IN LISTS patterns)
  set(matching ${all_sources})
  list(FILTER matching INCLUDE REGEX "/src/${pattern}\\.cc?$")
  list(APPEND sources ${matching})
endforeach()
list(APPEND embedded tests/fuzz/support/cluster.yaml tests/fuzz/support/signers.json)
embed_files("${CMAKE_CURRENT_BINARY_DIR}/embedded_files.c" ${embedded})

add_library(fuzzed STATIC ${sources} "${CMAKE_CURRENT_BINARY_DIR}/embedded_files.c")
target_include_directories(fuzzed PUBLIC "${PROJECT_SOURCE_DIR}/src")
target_compile_definitions(fuzzed PUBLIC _GNU_SOURCE USHER_VERSION="${PROJECT_VERSION}")
target_compile_options(fuzzed PRIVATE -fsanitize=fuzzer-no-link)
target_link_libraries(fuzzed PUBLIC usher_dependencies)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(fuzz_support STATIC ${support} ../unit/support/random.c)
target_include_directories(fuzz_support PUBLIC . ../unit)
target_link_libraries(fuzz_support PUBLIC fuzzed)

file(GLOB targets CONFIGURE_DEPENDS *.c)
foreach(target IN LISTS targets)
  get_filename_component(name "${target}" NAME_WE)
  add_executable(fuzz_${name} "${target}")
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
