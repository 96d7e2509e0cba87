#compdef basalt
_basalt() {
  local -a found
  found=(${(f)"$(${~words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then
    found=("${(@)found/$'\t'/:}")
    _describe basalt found
  else
    compset -P '--*='
    _files
  fi
}
# The file may be loaded from fpath, as the function itself, or be sourced.
if [[ $funcstack[1] == _basalt ]]; then _basalt "$@"; else compdef _basalt basalt; fi
