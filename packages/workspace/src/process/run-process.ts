import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { errnoOf, messageOf, WorkspaceError } from "../errors.js";
import type { ProcessOptions, ProcessResult } from "../types.js";
import { LineSplitter, Tail, tooMuchOutput } from "./output.js";
import { endProcesses, inheritedMarkers, markerOf, tagEnvironment } from "./tags.js";
import { startWatchdog, type Watchdog } from "./watchdog.js";

const DEFAULT_KEEP_BYTES = 64 * 1024;
const DRAIN_MS = 250;

/** What a sandbox launcher needs beyond an ordinary command. */
export interface Launch {
  /** Becomes the child's descriptor 3. */
  statusFd?: number;
  /** 1 if the child only supervises the real command, and must outlive it. 2 if its own child does so too. */
  launchers?: number;
  /** A folder to remove if this process is killed. */
  scratch?: string;
}

/**
 * Runs a program, without a shell, in a process group of its own. A non-zero exit is a result, not an error. However
 * the promise settles, the program and its descendants are gone by then. If `onLine` throws, it rejects with that.
 */
export function runProcess(options: ProcessOptions): Promise<ProcessResult> {
  return launchProcess(options, {});
}

export async function launchProcess(options: ProcessOptions, launch: Launch): Promise<ProcessResult> {
  const { keepBytes = DEFAULT_KEEP_BYTES } = options;
  if (!(keepBytes >= 0)) throw new WorkspaceError("invalid_argument", `keepBytes is ${keepBytes}. Give 0 or more.`);
  if (options.signal?.aborted) return { exitCode: null, stdout: "", stderr: "", output: "", truncated: false };

  const marker = markerOf(randomUUID());
  const watchdog = startWatchdog({ marker, scratch: launch.scratch });
  let stop = (): void => {};
  const stopped = new Promise<void>((resolve) => {
    stop = resolve;
  });
  options.signal?.addEventListener("abort", stop);
  try {
    const child = await start(options, { marker, watchdog, statusFd: launch.statusFd });
    const exited = new Promise<number | null>((resolve) => child.once("exit", resolve));
    const closed = new Promise<unknown>((resolve) => child.once("close", resolve));
    const finish = collect(child, { ...options, keepBytes, onFailure: stop });
    // A program may exit without reading its input.
    child.stdin.on("error", () => {});
    if (typeof options.stdin === "object") options.stdin.on("error", () => child.stdin.end()).pipe(child.stdin);
    else child.stdin.end(options.stdin);

    await Promise.race([exited, stopped]);
    await endProcesses({ marker, group: child.pid, launchers: launch.launchers });
    const exitCode = await exited;
    await drain(closed);
    for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
    return { exitCode, ...finish() };
  } finally {
    options.signal?.removeEventListener("abort", stop);
    watchdog.dismiss();
  }
}

async function start(
  { command, args = [], cwd, env = process.env, tag }: ProcessOptions,
  { marker, watchdog, statusFd }: { marker: string; watchdog: Watchdog; statusFd?: number },
): Promise<ChildProcessWithoutNullStreams> {
  try {
    const child = spawn(command, args, {
      cwd,
      env: { ...env, ...inheritedMarkers(), ...(tag === undefined ? {} : tagEnvironment(tag)), [marker]: "1" },
      detached: true,
      stdio: ["pipe", "pipe", "pipe", ...(statusFd === undefined ? [] : [statusFd])],
    });
    if (child.pid !== undefined) watchdog.watch(child.pid);
    await once(child, "spawn");
    return child as ChildProcessWithoutNullStreams;
  } catch (cause) {
    if (!existsSync(cwd)) throw missingFolder(command, cwd);
    if (errnoOf(cause) === "ENOENT") throw commandNotFound(command);
    const reason = SPAWN_PROBLEMS[errnoOf(cause) ?? ""] ?? messageOf(cause);
    throw new WorkspaceError("spawn_failed", `Cannot start "${command}": ${reason}`, { cause });
  }
}

const SPAWN_PROBLEMS: Record<string, string> = {
  EACCES: "it is not executable. Check the path, or run chmod +x on it.",
  E2BIG: "its arguments are too long. Pass large text on standard input.",
};

export function commandNotFound(command: string): WorkspaceError {
  return new WorkspaceError("command_not_found", `"${command}" was not found. Install it, or add its folder to PATH.`);
}

export function missingFolder(command: string, folder: string): WorkspaceError {
  return new WorkspaceError("spawn_failed", `Cannot start "${command}": the folder ${folder} does not exist.`);
}

/** Reads both streams. The returned function gives what was kept, or throws what `onLine` threw. */
function collect(
  child: ChildProcessWithoutNullStreams,
  options: ProcessOptions & { keepBytes: number; onFailure(): void },
): () => Omit<ProcessResult, "exitCode"> {
  const { keepBytes, maxBytes = Infinity, onLine, cutLongLines, onFailure } = options;
  const [stdout, stderr, output] = [new Tail(keepBytes), new Tail(keepBytes), new Tail(keepBytes)];
  const lines = onLine && new LineSplitter(onLine, { cutLongLines });
  let printed = 0;
  let failure: { error: unknown } | undefined;
  const fail = (error: unknown): void => {
    failure ??= { error };
    onFailure();
  };
  child.stdout.on("error", fail);
  child.stderr.on("error", fail);
  child.stdout.setEncoding("utf8").on("data", (text: string) => {
    if (failure) return;
    stdout.push(text);
    output.push(text);
    printed += Buffer.byteLength(text);
    try {
      if (printed > maxBytes) throw tooMuchOutput("more than", maxBytes);
      lines?.push(text);
    } catch (error) {
      fail(error);
    }
  });
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr.push(text);
    output.push(text);
  });
  return () => {
    if (failure) throw failure.error;
    lines?.end();
    return { stdout: stdout.text(), stderr: stderr.text(), output: output.text(), truncated: stdout.truncated };
  };
}

/** Waits for the pipes to close, but not for a process that escaped and holds them open. */
function drain(closed: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    // `setImmediate` lets the pipes be read once more, even if a busy event loop made the timer late.
    const timer = setTimeout(() => setImmediate(resolve), DRAIN_MS);
    void closed.then(() => {
      clearTimeout(timer);
      resolve();
    });
  });
}
