import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const startTimeoutMs = 180_000;

/** Postgres refuses to run as root. */
export const databaseUser = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};

export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

/** Runs a command in a process group that gets `stopSignal` when its stdin closes, so even a killed test ends it. */
export function launch(command, { stopSignal, ...options }) {
  const script = `exec 3<&0; (read _ <&3; kill -s ${stopSignal} 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-`;
  const child = spawn("/bin/sh", ["-c", script, "sh", ...command], { ...options, detached: true });
  const closed = once(child, "close");
  let log = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (text) => {
      log = (log + text).slice(-8000);
    });
  }
  return {
    child,
    /** The end of what it has printed. */
    log: () => log,
    async until(isReady) {
      const deadline = Date.now() + startTimeoutMs;
      while (!(await isReady(log))) {
        if (child.exitCode !== null || child.signalCode || Date.now() > deadline) {
          throw new Error(`${command[0]} did not start:\n${log}`);
        }
        await sleep(50);
      }
    },
    async stop() {
      child.stdin.destroy();
      await closed;
    },
  };
}
