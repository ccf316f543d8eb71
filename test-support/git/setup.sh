#!/usr/bin/env bash
# Installs a recent git from conda-forge, for the tests of settings that a distribution's git does not know yet.
set -euo pipefail
home=${XDG_CACHE_HOME:-$HOME/.cache}/espalier/git
[ -e "$home/.complete" ] && exit
rm -rf "$home"
micromamba create --yes --quiet --root-prefix "$home/downloads" --prefix "$home/tools" --override-channels \
  --channel conda-forge 'git>=2.52'
rm -rf "$home/downloads"
touch "$home/.complete"
