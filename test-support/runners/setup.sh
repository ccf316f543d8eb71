#!/usr/bin/env bash
# Installs, beside this script, what the tests of the test runners need: jest, mocha, pnpm and Yarn, a Python
# environment with pytest, and a Maven repository that lets the tests' projects build offline.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

npm ci --prefix "$here" --ignore-scripts
python3 -m venv "$here/.venv"
"$here/.venv/bin/pip" install --quiet --requirement "$here/requirements.txt"

# Maven fetches the part that runs JUnit only when there is a test to run.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for profile in junit4:org.junit junit5:org.junit.jupiter.api; do
  project=$work/${profile%:*}
  mkdir -p "$project/src/test/java"
  cp "$here/pom.xml" "$project"
  echo "public class EmptyTest { @${profile#*:}.Test public void runs() {} }" >"$project/src/test/java/EmptyTest.java"
  mvn --batch-mode --quiet --file "$project" "-P${profile%:*}" "-Dmaven.repo.local=$here/.maven" test
done
touch "$here/.maven/.complete"
