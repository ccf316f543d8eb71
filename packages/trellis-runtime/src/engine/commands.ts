// The one way in which the caller's own commands are run. A command that a model names never comes here.

import { rm } from "node:fs/promises";
import { join } from "node:path";
import { redactionMark } from "@espalier/memory-core";
import { type Check, type CheckResult, type Execute, runCheck, type TestId } from "@espalier/proof";
import type { SandboxSetting } from "@espalier/tool-context";
import {
  fullDiskNote,
  hasMounts,
  type Lease,
  runConfined,
  scratchRoot,
  viewOf,
  withAwakeTimeout,
  withoutSecrets,
  worktreeScript,
} from "@espalier/workspace";
import { EspalierError } from "../errors.js";
import type { Setup } from "./context.js";
import { commandOfSetup, type WorktreeOptions, whySetUp } from "./dependencies.js";
import type { Secrets } from "./secrets.js";

/** Where and how a command runs. */
export interface CommandOptions {
  lease: Pick<Lease, "dir" | "root">;
  sandbox: SandboxSetting;
  /** They are removed from what the command prints, and from the names and messages of its tests. */
  secrets: Secrets;
  signal?: AbortSignal;
  /** A command that takes longer is ended, and fails. Default: no limit. */
  timeoutMs?: number;
  processTag?: string;
}

const keptLength = 16_000;
/** More is read than is kept, so that a secret which the cut would split is still found. */
const keepBytes = 2 * keptLength;

/** The end of a command's output, without secrets. */
function keptOutput(printed: string, secrets: Secrets): string {
  // A cut, which may fall up to three bytes late, can have left the end of a secret on the first line.
  const whole = Buffer.byteLength(printed) < keepBytes - 3 ? printed : printed.replace(/^.{0,4000}/, "");
  return secrets
    .remove(whole)
    .slice(-keptLength)
    .replace(/^\p{Cs}/u, "");
}

/** Runs a shell script in a worktree, within the sandbox and the timeout. */
export async function runScript(
  { lease: { dir, root }, sandbox, secrets, signal, timeoutMs, processTag }: CommandOptions,
  { script, env, scratch, onLine }: Pick<Parameters<Execute>[0], "script"> & Partial<Parameters<Execute>[0]>,
): ReturnType<Execute> {
  const { value, timedOut } = await withAwakeTimeout(timeoutMs, (deadline) =>
    runConfined({
      command: "/bin/sh",
      args: ["-c", hasMounts(sandbox) ? script : worktreeScript(dir, script, process.env)],
      cwd: dir,
      env,
      onLine,
      cutLongLines: true,
      confinement: sandbox && { ...sandbox, writable: scratch ? [root, scratch] : [root] },
      signal: AbortSignal.any([signal, deadline].filter((one) => one !== undefined)),
      tag: processTag,
      keepBytes,
    }),
  );
  const { exitCode } = value;
  const output = keptOutput(value.output, secrets);
  // Such a failure says nothing of the work, and as a result it would be final.
  const full = exitCode !== 0 && /ENOSPC|no space left on device/i.test(output) && fullDiskNote(dir);
  if (full) throw new EspalierError("workspace_unavailable", `A command could not write. ${full}`);
  if (!timedOut) return { exitCode, output };
  return { exitCode: null, output: `${output}\nEnded after ${(timeoutMs ?? 0) / 1000} seconds.` };
}

/**
 * Runs a check in a worktree, and reads the result of each test. With `only` it may leave the other tests out. By
 * default it gets this process's variables, without secrets.
 */
export async function runCheckIn(
  check: Check,
  options: CommandOptions & { only?: readonly TestId[]; env?: NodeJS.ProcessEnv },
): Promise<CheckResult> {
  return runCheck(check, {
    cwd: options.lease.dir,
    seenAt: options.sandbox ? (await viewOf(options.lease.dir, process.env)).dir : undefined,
    env: options.env ?? withoutSecrets(process.env, options.sandbox ? options.sandbox.env : []),
    tempRoot: scratchRoot(),
    // No runner could select a test by a name that has lost a secret.
    only: options.only?.some(({ name }) => name.includes(redactionMark)) ? undefined : options.only,
    redact: (text) => options.secrets.remove(text),
    execute: (execution) => runScript(options, execution),
  });
}

/**
 * Runs the caller's `setup`, with the network, unless it has nothing to do. What it does to tracked files, such as a lock
 * file, is undone.
 */
export async function runSetup(
  setup: Setup,
  options: WorktreeOptions & { lease: Lease; runId: string; onStart?(notice: string): void },
): Promise<CheckResult | undefined> {
  const { lease, sandbox, runId } = options;
  const notice = await whySetUp(setup, options);
  if (!notice) return undefined;
  options.onStart?.(notice);
  const command = commandOfSetup(setup);
  // Without overlays the home folder is read-only, and pnpm keeps its store there.
  const lacksStore =
    sandbox && /\bpnpm\b/.test(command) && (await viewOf(lease.dir, process.env)).disposable.length === 0;
  const script = lacksStore ? `export npm_config_store_dir="$TMPDIR/pnpm-store"\n${command}` : command;
  const ran = await runScript({ ...options, sandbox: sandbox && { ...sandbox, network: true } }, { script });
  // The worktree is about to go to another task, so its paths would mislead whoever reads this.
  const result = { command, passed: ran.exitCode === 0, ...ran, output: ran.output.replaceAll(`${lease.dir}/`, "") };
  const change = await lease.capture({ runId, message: "What the setup command changed", local: true });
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
    confinement: sandbox && { writable: [lease.root], network: false },
  });
  return result;
}
