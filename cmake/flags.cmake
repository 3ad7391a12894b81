# Compiler and linker flags: warnings, hardening and sanitizers.

add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wvla
  $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>
  # Table rows give their first columns by position and leave the optional ones out.
  -Wno-missing-field-initializers
  # CEL's doubles must round after every step, as Go's do.
  -ffp-contract=off)
if(USHER_WERROR)
  add_compile_options(-Werror)
endif()

include(CheckPIESupported)
check_pie_supported()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(USHER_SANITIZE)
  # UBSan's tables would need 600,000 relocations, which is a third of a short command's time.
  set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -fno-omit-frame-pointer)
  add_link_options(${sanitizers})
elseif(USHER_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
elseif(NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  add_compile_options(-fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
    -fno-semantic-interposition -ffunction-sections -fdata-sections)
  # No exception passes through C, and with -g a debugger gets tables of its own.
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-fno-asynchronous-unwind-tables>)
  # Where the source lies must not show in the binary, or no two people would build the same one.
  add_compile_options("-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
  add_link_options(LINKER:-z,relro,-z,now,--gc-sections,--as-needed)
endif()
