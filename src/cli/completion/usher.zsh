#compdef usher
# Completion of usher for zsh. usher itself says what may come next.

_usher() {
  local -a answer whole open
  local line word
  answer=("${(@f)$(${(Q)${~words[1]}} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  case $answer[1] in
    files) compset -P 1 '-*='; _files ;;
    folders) compset -P 1 '-*='; _files -/ ;;
    words)
      for line in "${(@)answer[2,-1]}"; do
        word=${line%%$'\t'*}
        line=${${line/$'\t'/:}%:}
        if [[ $word == *= ]]; then open+=("$line"); else whole+=("$line"); fi
      done
      _describe usher whole -- open -S ''
      ;;
  esac
}

# From a folder of $fpath, this file is the body of the function; otherwise it was sourced.
if [[ $funcstack[1] == _usher ]]; then _usher "$@"; else compdef _usher usher; fi
