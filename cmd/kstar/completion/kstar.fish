# Completion of kstar for fish: kstar completion fish > ~/.config/fish/completions/kstar.fish
function __kstar_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l current (commandline --current-token --cut-at-cursor)
    set -g __kstar_candidates (kstar __complete $words[2..] "$current" 2>/dev/null)
    set -q __kstar_candidates[1]
end
complete --command kstar --erase
complete --command kstar --condition __kstar_complete --no-files --arguments '$__kstar_candidates'
