import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Environment } from "./secrets.js";

/** Apple's `mktemp` ignores TMPDIR unless it is given a template, so this one adds a template where there is none. */
const MKTEMP = `#!/bin/sh
flags= prefix=tmp
while getopts :dqut: option; do
  case $option in
    d | q | u) flags="$flags -$option" ;;
    t) prefix=$OPTARG ;;
    *) exec /usr/bin/mktemp "$@" ;;
  esac
done
[ "$OPTIND" -gt $# ] || exec /usr/bin/mktemp "$@"
exec /usr/bin/mktemp $flags "\${TMPDIR:-/tmp}/$prefix.XXXXXXXXXX"
`;

/**
 * On macOS some tools ask the system for the user's temporary folder, which a sandbox leaves read-only. This gives the
 * variables that send them to `folder`, and writes there what those name.
 */
export async function macVariables(env: Environment, folder: string): Promise<Record<string, string>> {
  const bin = join(folder, ".bin");
  await mkdir(bin, { recursive: true });
  await writeFile(join(bin, "mktemp"), MKTEMP, { mode: 0o755 });
  // Java reaches 127.0.0.1 through an IPv6 socket by default, which Seatbelt does not take for loopback.
  const java = `-Djava.net.preferIPv4Stack=true "-Djava.io.tmpdir=${folder}"`;
  return {
    PATH: `${bin}:${env.PATH ?? "/usr/bin:/bin"}`,
    JAVA_TOOL_OPTIONS: `${env.JAVA_TOOL_OPTIONS ?? ""} ${java}`.trim(),
    xcrun_db: join(folder, ".xcrun_db"),
    CLANG_MODULE_CACHE_PATH: join(folder, ".clang-modules"),
  };
}
