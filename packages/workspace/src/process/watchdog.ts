import { spawn } from "node:child_process";

// The second `read` returns only when the pipe closes, which the kernel does however its other end dies.
const SCRIPT = `
read -r group
read -r _
[ -n "$group" ] && kill -s KILL -- "-$group"
for _ in 1 2 3; do
  for file in $(grep -l "$1=" /proc/[0-9]*/environ); do
    pid=\${file#/proc/}
    kill -s KILL "\${pid%/environ}"
  done
done
[ -n "$2" ] && rm -rf -- "$2"
`;

export interface Watchdog {
  watch(group: number): void;
  dismiss(): void;
}

/** If this process dies, kills the watched group and (on Linux) whatever carries `marker`, then removes `scratch`. */
export function startWatchdog({ marker, scratch = "" }: { marker: string; scratch?: string }): Watchdog {
  const shell = spawn("/bin/sh", ["-c", SCRIPT, "espalier-watchdog", marker, scratch], {
    cwd: "/",
    env: { PATH: "/usr/bin:/bin:/run/current-system/sw/bin" },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  // Without a watchdog the command still runs, and `endTaggedProcesses` still finds it.
  shell.on("error", () => {});
  shell.stdin?.on("error", () => {});
  return {
    watch: (group) => void shell.stdin?.write(`${group}\n`),
    dismiss: () => void (shell.pid !== undefined && shell.kill("SIGKILL")),
  };
}
