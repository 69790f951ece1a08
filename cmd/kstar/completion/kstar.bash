# Completion of kstar for bash. In ~/.bashrc: source <(kstar completion bash)
_kstar() {
  local line=${COMP_LINE:0:COMP_POINT} words candidate
  # shellcheck disable=SC2162 # a backslash is to escape
  read -a words <<<"$line" # not COMP_WORDS, which is also split at = and :
  [[ $line == *[[:space:]] ]] && words+=("")
  local settled=${words[${#words[@]} - 1]%"$2"}
  COMPREPLY=()
  while IFS= read -r candidate; do
    COMPREPLY+=("$(printf %q "${candidate#"$settled"}")")
  done < <("${1/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _kstar kstar
