# Turns files of the project into the table that src/base/embedded.h declares.
# Included, it defines embed_files(); that runs this same file as a script at build time.

if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(embed_files output)
    list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE inputs)
    list(JOIN ARGN "," paths)
    add_custom_command(OUTPUT "${output}"
      COMMAND "${CMAKE_COMMAND}" "-Droot=${PROJECT_SOURCE_DIR}" "-Dpaths=${paths}"
        "-Doutput=${output}" -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
      DEPENDS ${inputs} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
      VERBATIM)
  endfunction()
  return()
endif()

string(REPLACE "," ";" paths "${paths}")
set(count 0)
foreach(path IN LISTS paths)
  file(READ "${root}/${path}" hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND arrays "static const unsigned char file${count}[] = {${bytes}0};\n")
  string(APPEND rows "    {\"${path}\", {(const char *)file${count}, sizeof file${count} - 1}},\n")
  math(EXPR count "${count} + 1")
endforeach()
file(WRITE "${output}" "#include \"base/embedded.h\"\n${arrays}"
  "const EmbeddedFile embedded_files[] = {\n${rows}    {NULL, {NULL, 0}},\n};\n")
