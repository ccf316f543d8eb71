import { rm } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { CheckResult } from "@espalier/trellis-ir";
import { fullDiskNote, type Lease, runConfined } from "@espalier/workspace";
import { EspalierError } from "../errors.js";
import type { Attempt } from "./attempt.js";
import type { RunContext } from "./context.js";

export interface Command {
  /** One of the caller's own, never a model's. */
  command: string;
  lease: Lease;
  signal: AbortSignal;
  /** Default: as the run's sandbox setting says. */
  network?: boolean;
}

/** Runs a shell command in a worktree, within the run's sandbox and timeout. */
async function runCommand(run: RunContext, { command, lease, signal, network }: Command): Promise<CheckResult> {
  await run.readiness.commands((event) => run.record(event));
  const { dir, root } = lease;
  const deadline = AbortSignal.timeout(run.timeoutMs);
  const { exitCode, output: printed } = await runConfined({
    command: "/bin/sh",
    args: ["-c", command],
    cwd: dir,
    confinement: run.sandbox && { writable: [root], network: network ?? run.sandbox.network },
    signal: AbortSignal.any([signal, deadline]),
    tag: run.started.processTag,
    keepBytes: 16_000,
  });
  // The worktree is about to go to another task, so its paths would mislead whoever reads this.
  const output = printed.replaceAll(`${pathToFileURL(dir)}/`, "").replaceAll(`${dir}/`, "");
  // Such a failure says nothing of the work, and as a result it would be final.
  const full = exitCode !== 0 && /ENOSPC|no space left on device/i.test(output) && fullDiskNote(dir);
  if (full) throw new EspalierError("workspace_unavailable", `${JSON.stringify(command)} could not write. ${full}`);
  if (!deadline.aborted) return { command, passed: exitCode === 0, exitCode, output };
  return { command, passed: false, exitCode: null, output: `${output}\nEnded after ${run.timeoutMs / 1000} seconds.` };
}

/** Runs checks in order, in an attempt's worktree. A `setup` that failed there counts as one more. */
export async function runChecks(
  run: RunContext,
  attempt: Attempt,
  commands: readonly string[],
): Promise<CheckResult[]> {
  const lease = await attempt.lease();
  const checks: CheckResult[] = [];
  for (const command of commands) {
    attempt.signal.throwIfAborted();
    attempt.progress(command);
    checks.push(await runCommand(run, { command, lease, signal: attempt.signal }));
  }
  return attempt.setup?.passed === false ? [...checks, attempt.setup] : checks;
}

/** Runs the caller's `setup`, with the network. What it does to tracked files, such as a lock file, is undone. */
export async function runSetup(run: RunContext, options: Omit<Command, "network">): Promise<CheckResult> {
  const { lease } = options;
  const result = await runCommand(run, { ...options, network: true });
  const change = await lease.capture({ runId: run.runId, message: "What the setup command changed", local: true });
  if (!change) return result;
  const paths = (added: boolean): string[] =>
    change.files.filter((file) => (file.status === "added") === added).map((file) => file.path);
  await Promise.all(paths(true).map((path) => rm(join(lease.dir, path), { force: true })));
  // This is the worktree's own git, which the command may have rewritten, so it is confined as the command was.
  await runConfined({
    command: "git",
    args: ["--literal-pathspecs", "checkout", "--pathspec-from-file=-", "--pathspec-file-nul", "HEAD"],
    stdin: paths(false).join("\0"),
    cwd: lease.dir,
    confinement: run.sandbox && { writable: [lease.root], network: false },
  });
  return result;
}
