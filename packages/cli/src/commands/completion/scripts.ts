// Each script passes the words up to the cursor to `espalier complete-words`, so it never needs to be written again.
// That prints a line for each candidate, with its description after a tab, or the one line ":files". No script
// evaluates what it is given.

import { print } from "../../display/terminal.js";

const scripts = {
  bash: `_espalier() {
  local candidate description
  COMPREPLY=()
  while IFS=$'\\t' read -r candidate description; do
    if [[ $candidate == :files ]]; then compopt -o default 2>/dev/null; else COMPREPLY+=("$candidate"); fi
  done < <(espalier complete-words -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -F _espalier espalier`,
  zsh: `#compdef espalier
_espalier() {
  local -a lines
  lines=(\${(f)"$(espalier complete-words -- "\${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  [[ $PREFIX == --*=* ]] && compset -P 1 '*='
  if [[ $lines[1] == :files ]]; then
    _files
  else
    lines=("\${(@)lines/$'\\t'/:}")
    _describe -V espalier lines
  fi
}
if [[ $funcstack[1] == _espalier ]]; then _espalier "$@"; else compdef _espalier espalier; fi`,
  fish: `function __espalier_complete
    set -l current (commandline -ct)
    set -l lines (espalier complete-words -- (commandline -opc)[2..] "$current" 2>/dev/null)
    set -l option (string match -r -- '^--[^=]+=' "$current")
    if test "$lines[1]" = :files
        set lines (__fish_complete_path (string replace -r -- '^--[^=]+=' '' "$current"))
    end
    string join \\n -- "$option"$lines
end
complete -c espalier -e
complete -c espalier -f -k -a '(__espalier_complete)'`,
};

export async function printScript(shell: keyof typeof scripts): Promise<number> {
  print(scripts[shell]);
  return 0;
}
