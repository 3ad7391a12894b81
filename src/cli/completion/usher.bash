# Completion of usher for bash. usher itself says what may come next.

_usher() {
  local line=${COMP_LINE:0:COMP_POINT} words answer word
  # COMP_WORDS is also split at = and :, which are inside words for usher. The dot keeps an empty
  # last word.
  # shellcheck disable=SC2162  # a backslash is meant to escape a space
  read -a words <<<"$line."
  words[-1]=${words[-1]%.}
  mapfile -t answer < <("${words[0]/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  case ${answer[0]:-} in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    words)
      # bash replaces only $2, the part after the last = or :.
      local kept=${words[-1]%"$2"}
      for word in "${answer[@]:1}"; do
        word=${word%%$'\t'*}
        COMPREPLY+=("${word#"$kept"}")
      done
      [[ ${COMPREPLY[0]:-} != *= ]] || compopt -o nospace
      ;;
  esac
}

complete -F _usher usher
