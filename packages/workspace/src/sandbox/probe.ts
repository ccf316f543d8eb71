import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../errors.js";
import { removeTree } from "../files.js";
import { ancestorsOf } from "../paths.js";
import type { SandboxProbe } from "../types.js";
import { runConfined } from "./run-confined.js";
import { makeScratch } from "./scratch.js";

/** Node and git look at each folder on the way to a file. */
const SCRIPT = 'for folder; do [ -d "$folder" ] || { echo "it cannot look at $folder"; exit 1; }; done; : > written';

/** Runs a small command under the default confinement, inside a hidden folder as a worktree is. It never rejects. */
export async function probeSandbox(): Promise<SandboxProbe> {
  let scratch: string | undefined;
  try {
    scratch = await makeScratch();
    const cwd = join(scratch, "probe");
    await mkdir(cwd);
    const args = ["-c", SCRIPT, "sh", ...ancestorsOf(cwd).filter(Boolean)];
    const result = await runConfined({
      command: "/bin/sh",
      args,
      cwd,
      confinement: { writable: [cwd], network: false },
    });
    if (result.exitCode !== 0) return { ok: false, problem: `A confined test command failed: ${result.output.trim()}` };
    return { ok: true, backend: process.platform === "darwin" ? "seatbelt" : "bubblewrap" };
  } catch (error) {
    return { ok: false, problem: messageOf(error) };
  } finally {
    if (scratch) await removeTree(scratch).catch(() => {});
  }
}
