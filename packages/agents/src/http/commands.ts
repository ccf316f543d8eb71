import { join, relative } from "node:path";
import type { AgentRequest } from "@espalier/tool-context";
import {
  afterAwake,
  findProgram,
  type ProcessOptions,
  type ProcessResult,
  runConfined,
  WorkspaceError,
  withoutSecrets,
} from "@espalier/workspace";
import { namedVariables } from "../cli/environment.js";
import { sandboxOf, type Worktree } from "../request.js";
import { ToolProblem } from "../tools/task-tools.js";
import { withFiles } from "./disk.js";
import { inside, MAX_RESULT } from "./files.js";

/** What an agent logs in with, beyond what every sandbox hides. */
export interface ModelSecrets {
  /** Kept out of the environment, under whatever name they are there. */
  keys: readonly (string | undefined)[];
  keyFiles?: readonly string[];
}

export interface CommandContext extends ModelSecrets {
  request: AgentRequest;
  worktree: Worktree;
}

export const DEFAULT_TIMEOUT_SECONDS = 600;
const SEARCH_TIMEOUT_SECONDS = 60;
const MAX_MATCHES = 200;
const MAX_MATCH_LENGTH = 300;

type Command = Pick<ProcessOptions, "command" | "args" | "cwd" | "keepBytes" | "onLine"> & {
  timeoutSeconds: number;
  stop?: AbortController;
};

async function run(
  { request, worktree, keys, keyFiles }: CommandContext,
  { timeoutSeconds, stop = new AbortController(), ...options }: Command,
): Promise<ProcessResult & { stopped: boolean }> {
  request.signal.throwIfAborted();
  const abort = (): void => stop.abort();
  const cancelTimeout = afterAwake(timeoutSeconds * 1000, abort);
  request.signal.addEventListener("abort", abort);
  try {
    const sandbox = sandboxOf(request);
    const named = namedVariables(sandbox);
    const harmless = Object.entries(withoutSecrets(process.env, named));
    const result = await runConfined({
      ...options,
      env: Object.fromEntries(harmless.filter(([name, value]) => !keys.includes(value) || named.includes(name))),
      confinement: sandbox && { ...sandbox, env: named, writable: [worktree.root], hidden: keyFiles },
      signal: stop.signal,
      tag: request.processTag,
    });
    request.signal.throwIfAborted();
    return { ...result, stopped: stop.signal.aborted };
  } finally {
    cancelTimeout();
    request.signal.removeEventListener("abort", abort);
  }
}

export async function runShell(
  context: CommandContext,
  input: { command: string; timeoutSeconds?: number | null },
): Promise<string> {
  if (input.command.includes("\0") || Buffer.byteLength(input.command) > 100_000) {
    throw new ToolProblem("A command must be under 100 KB and hold no NUL character.");
  }
  const timeoutSeconds = input.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS;
  const { output, exitCode, stopped } = await run(context, {
    command: findProgram("bash", { path: process.env.PATH }) ?? "/bin/sh",
    args: ["-c", input.command],
    cwd: context.worktree.dir,
    keepBytes: 2 ** 20,
    timeoutSeconds,
  });
  return `${output}\n[${stopped ? `stopped after ${timeoutSeconds} seconds` : `exit code ${exitCode ?? "none"}`}]`;
}

/** Searches with `git grep`, which obeys ignore files, follows no link, and can be stopped when a pattern is slow. */
export async function searchFiles(
  context: CommandContext,
  { pattern, path }: { pattern: string; path?: string | null },
): Promise<string> {
  const { root, dir } = context.worktree;
  const where = path
    ? await withFiles(context, async (files) => relative(files.root, await inside(files, path)))
    : relative(root, dir);
  const stop = new AbortController();
  const matches: string[] = [];
  let length = 0;
  const onLine = (line: string): void => {
    if (stop.signal.aborted) return;
    const [file = "", number, text = ""] = line.split("\0");
    const match = `${relative(dir, join(root, file))}:${number}:${text.slice(0, MAX_MATCH_LENGTH)}`;
    length += match.length + 1;
    if (matches.push(match) === MAX_MATCHES || length > MAX_RESULT - 2000) stop.abort();
  };
  // The worktree's `.git` is never read, since a command may have rewritten it.
  const git = ["--git-dir=/dev/null", "--literal-pathspecs", "grep", "--no-index", "--exclude-standard", "--no-color"];
  const { exitCode, stderr, stopped } = await run(context, {
    command: "git",
    args: [...git, "--no-column", "-I", "-n", "-z", "-E", "-e", pattern, "--", where || "."],
    cwd: root,
    timeoutSeconds: SEARCH_TIMEOUT_SECONDS,
    onLine,
    stop,
  }).catch((error: unknown) => {
    if (!(error instanceof WorkspaceError) || error.code !== "output_too_large") throw error;
    throw new ToolProblem("A matching line is too long to show. Narrow the path, or use the shell.");
  });
  if (stopped) return [...matches, "[stopped early: narrow the search]"].join("\n");
  if (exitCode !== 0 && exitCode !== 1) throw new ToolProblem(stderr);
  return matches.join("\n") || "No matches.";
}
