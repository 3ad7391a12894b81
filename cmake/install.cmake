# What `cmake --install` installs.

include(GNUInstallDirs)

install(TARGETS usher)
install(FILES LICENSE TYPE DOC)

# The binary writes its own man page and completions, so they cannot differ from its --help.
function(install_output_of_usher arguments folder name)
  set(output "${PROJECT_BINARY_DIR}/generated/${name}")
  install(CODE "
    file(MAKE_DIRECTORY \"${PROJECT_BINARY_DIR}/generated\")
    execute_process(COMMAND \"$<TARGET_FILE:usher>\" ${arguments}
      OUTPUT_FILE \"${output}\" RESULT_VARIABLE status)
    if(NOT status EQUAL 0)
      message(FATAL_ERROR \"'usher ${arguments}' failed: \${status}\")
    endif()")
  install(FILES "${output}" DESTINATION "${folder}")
endfunction()

install_output_of_usher("manual" "${CMAKE_INSTALL_MANDIR}/man1" usher.1)
install_output_of_usher("completion bash" "${CMAKE_INSTALL_DATADIR}/bash-completion/completions" usher)
install_output_of_usher("completion zsh" "${CMAKE_INSTALL_DATADIR}/zsh/site-functions" _usher)
install_output_of_usher("completion fish" "${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d" usher.fish)

# kubectl runs a program of this name for `kubectl usher`.
file(CREATE_LINK usher "${PROJECT_BINARY_DIR}/kubectl-usher" SYMBOLIC)
install(FILES "${PROJECT_BINARY_DIR}/kubectl-usher" TYPE BIN)
