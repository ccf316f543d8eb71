#!/usr/bin/env bash
# Installs a Hindsight server for the tests: Postgres with pgvector, the server itself and a small embedding model.
# Everything goes into one folder, and a step that has finished is not repeated. Delete the folder to uninstall.
#
#   ESPALIER_HINDSIGHT_VERSION  the release to install. Default: the one in the file `version` beside this script
#   ESPALIER_HINDSIGHT_HOME     the folder. Default: espalier/hindsight in the user's cache folder
set -euo pipefail
umask 022
here=$(cd "$(dirname "$0")" && pwd)

# Postgres refuses to run as root, and the user that runs it instead cannot read root's home.
if [ "$(id -u)" = 0 ]; then cache=/var/cache; else cache=${XDG_CACHE_HOME:-$HOME/.cache}; fi
home=${ESPALIER_HINDSIGHT_HOME:-$cache/espalier/hindsight}
version=${ESPALIER_HINDSIGHT_VERSION:-$(cat "$here/version")}
tools=$home/tools
release=$home/$version
vocabulary=$here/../../node_modules/gpt-tokenizer/data/cl100k_base.tiktoken

fail() {
  echo "$1" >&2
  exit 1
}

# step FOLDER FUNCTION: fills the folder afresh, unless an earlier run finished doing so.
step() {
  [ -e "$1/.complete" ] && return
  echo "Installing $1"
  rm -rf "$1"
  "$2" "$1"
  touch "$1/.complete"
}

install_tools() {
  command -v micromamba >/dev/null ||
    fail "micromamba is not on the PATH, and Postgres is installed with it. See https://mamba.readthedocs.io, then run this again."
  micromamba create --yes --quiet --root-prefix "$home/downloads" --prefix "$1" --override-channels --channel conda-forge \
    postgresql=18 pgvector=0.8 python=3.12 uv
}

install_server() {
  [ -e "$vocabulary" ] || fail "The project's own packages are missing. Run npm ci, then run this again."
  export UV_CACHE_DIR=$home/downloads/uv
  "$tools/bin/uv" venv --quiet --no-project --python "$tools/bin/python" "$1"
  "$tools/bin/uv" pip install --quiet --compile-bytecode --python "$1/bin/python" "hindsight-api-slim[local-onnx]==$version"
  # Older releases download the cl100k vocabulary at start-up, unless it is cached under the SHA-1 of its URL.
  mkdir "$1/tiktoken"
  cp "$vocabulary" "$1/tiktoken/9b5ad71b2ce5302211f9c61530b329a4922fc6a4"
}

install_model() {
  HF_HUB_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_PROGRESS_BARS=1 "$release/venv/bin/python" - "$1" <<'PYTHON'
import sys
from huggingface_hub import hf_hub_download

for name in ["onnx/model.onnx", "config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]:
    hf_hub_download("Xenova/all-MiniLM-L6-v2", name, local_dir=sys.argv[1])
PYTHON
}

# A database that has been through the migrations. Each start of the server takes a copy.
install_database() {
  local work as=()
  work=$(mktemp -d)
  if [ "$(id -u)" = 0 ]; then
    chown 65534:65534 "$work"
    as=(setpriv --reuid 65534 --regid 65534 --clear-groups)
  fi
  (
    cd "$work"
    trap '"${as[@]}" "$tools/bin/pg_ctl" stop -s -D data -m immediate 2>/dev/null || true; rm -rf "$work"' EXIT
    "${as[@]}" "$tools/bin/initdb" -D data -U hindsight -A trust -E UTF8 --locale C.UTF-8 --no-sync --wal-segsize 1 >/dev/null
    "${as[@]}" "$tools/bin/pg_ctl" start -s -w -D data -l log -o "-h '' -k $work -F"
    HINDSIGHT_API_DATABASE_URL="postgresql://hindsight@/postgres?host=$work" HINDSIGHT_API_LLM_PROVIDER=mock \
      LITELLM_LOCAL_MODEL_COST_MAP=True TIKTOKEN_CACHE_DIR=$release/venv/tiktoken \
      "$release/venv/bin/hindsight-admin" run-db-migration >migration.log 2>&1 ||
      fail "$(cat migration.log)"
    "${as[@]}" "$tools/bin/pg_ctl" stop -s -w -D data
    mkdir "$1"
    tar -cf "$1/data.tar" data
  )
}

mkdir -p "$release"
step "$tools" install_tools
step "$release/venv" install_server
step "$home/model" install_model
step "$release/database" install_database
rm -rf "$home/downloads"
echo "Hindsight $version is installed in $home"
