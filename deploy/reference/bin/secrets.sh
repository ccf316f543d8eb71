# shellcheck shell=sh
# Read by the start scripts. Espalier hides this folder from the commands of agents and checks.
export CREDENTIALS_DIRECTORY="${CREDENTIALS_DIRECTORY:-/run/secrets}"

fail() {
  echo "$1" >&2
  exit 2
}

# Prints a secret, without the line ends, spaces or byte order mark that an editor adds. An absent one is empty.
secret() {
  [ ! -e "$CREDENTIALS_DIRECTORY/$1" ] || LC_ALL=C tr -cd '[:graph:]' <"$CREDENTIALS_DIRECTORY/$1"
}

required_secret() {
  value=$(secret "$1") || exit
  [ -n "$value" ] || fail "The secret $1 is missing or empty. make-secrets creates it."
  printf %s "$value"
}
