#compdef kstar
# Completion of kstar for zsh. In ~/.zshrc, after compinit: source <(kstar completion zsh)
_kstar() {
  local -a candidates
  candidates=(${(f)"$(${~words[1]} __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#candidates )); then
    compadd -a candidates
  else
    compset -P '--*='
    _files
  fi
}
if [[ $funcstack[1] == _kstar ]]; then _kstar; else compdef _kstar kstar; fi
