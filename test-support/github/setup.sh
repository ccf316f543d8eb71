#!/usr/bin/env bash
# Installs GitHub's published API descriptions, against which the mock checks every request and reply.
# They go into espalier/github in the user's cache folder. Delete that folder to uninstall.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

if [ "$(id -u)" = 0 ]; then cache=/var/cache; else cache=${XDG_CACHE_HOME:-$HOME/.cache}; fi
home=$cache/espalier/github

if ! cmp -s "$here/package-lock.json" "$home/.complete"; then
  rm -rf "$home"
  mkdir -p "$home"
  cp "$here/package.json" "$here/package-lock.json" "$home"
  npm ci --prefix "$home" --ignore-scripts --no-audit --no-fund
  # These repeat the other files, at 350 MB.
  rm "$home"/node_modules/@octokit/openapi/generated/*.deref.json
  cp "$here/package-lock.json" "$home/.complete"
fi
echo "GitHub's API descriptions are installed in $home"
