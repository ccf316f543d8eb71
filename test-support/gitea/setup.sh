#!/usr/bin/env bash
# Installs Gitea for the tests, and actionlint, which checks the example for GitHub Actions.
# Both go into espalier/gitea in the user's cache folder. Delete that folder to uninstall.
set -euo pipefail
umask 022

# Gitea refuses to run as root, and the user that runs it instead cannot read root's home.
if [ "$(id -u)" = 0 ]; then cache=/var/cache; else cache=${XDG_CACHE_HOME:-$HOME/.cache}; fi
home=$cache/espalier/gitea

if [ ! -e "$home/tools/.complete" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is not on the PATH, and Gitea is installed with it. See https://mamba.readthedocs.io, then run this again." >&2
    exit 1
  fi
  rm -rf "$home/tools"
  micromamba create --yes --quiet --root-prefix "$home/downloads" --prefix "$home/tools" --override-channels \
    --channel conda-forge gitea=1.25 actionlint=1.7
  rm -rf "$home/downloads"
  touch "$home/tools/.complete"
fi
echo "Gitea is installed in $home"
