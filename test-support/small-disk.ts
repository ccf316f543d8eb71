import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** Mounts a tmpfs of 16 MB on `dir`, in a mount namespace of its own, which ends with the test. */
export async function smallDisk(dir) {
  mkdirSync(dir, { recursive: true });
  const script = 'mount -t tmpfs -o size=16m tmpfs "$0" && echo mounted && exec cat';
  const holder = spawn("unshare", ["--map-root-user", "--mount", "sh", "-c", script, dir], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => void holder.stdin.end());
  await once(holder.stdout, "data");
  const nsenter = execFileSync("sh", ["-c", "command -v nsenter"], { encoding: "utf8" }).trim();
  const enter = [nsenter, `--target=${holder.pid}`, "--user", "--mount", "--preserve-credentials"];
  /** The same folder, as seen from outside the namespace. */
  const outside = join(`/proc/${holder.pid}/root`, dir);
  const ballast = join(outside, "ballast");
  return {
    outside,
    /** The words to put before a command that is to see the disk. */
    prefix: (cwd) => [...enter, "env", `--chdir=${cwd}`],
    /** Fills the disk until only so many bytes are free. */
    leave(bytes) {
      rmSync(ballast, { force: true });
      const { bavail, bsize } = statfsSync(outside);
      writeFileSync(ballast, Buffer.alloc(Math.max(0, bavail * bsize - bytes)));
    },
    makeRoom: () => rmSync(ballast),
    remount: (mode) => execFileSync(enter[0], [...enter.slice(1), "mount", "-o", `remount,bind,${mode}`, dir]),
  };
}
