import type { SandboxSetting } from "@espalier/tool-context";
import { z } from "zod";
import type { RunError, RunStatus, StoredEvent } from "../journal/events.js";
import type { Journal } from "../journal/journal.js";
import { functionSchema, timeoutSchema } from "../workflow/props.js";

export interface StoreOptions {
  /** The project, or a folder in it. Default: the current folder. */
  cwd?: string;
  /** Holds the journal and the worktrees. Default: `ESPALIER_HOME`, or else the project's folder in the user's state. */
  stateDir?: string;
  /** Default: SQLite in `stateDir`. A journal that you pass is yours to close. */
  journal?: Journal;
}

export interface DriveOptions extends StoreOptions {
  /** Ends the run as `cancelled`. */
  signal?: AbortSignal;
  /** Ends the run as `interrupted`, as Ctrl-C does. */
  interrupt?: AbortSignal;
  /** Called in order, as each event becomes durable. If it throws, the run goes on and a warning is printed. */
  onEvent?(event: StoredEvent): void;
  /** How checks and agents' commands are confined. Default: confined, with no network. */
  sandbox?: boolean | { network?: boolean };
  /** Ignored files that worktrees need, such as `.env`. */
  include?: readonly string[];
  /** For each agent call, function task and check. Default: 30 minutes. */
  timeoutMs?: number;
}

export interface RunOptions<Input = unknown> extends DriveOptions {
  input?: Input;
  /** How many tasks run at once. Default: 4. A workflow with a Trellis must be given it. */
  maxConcurrency?: number;
  /** Default: a new one. */
  runId?: string;
  /** JSON of your own, kept with the run, such as where to load the workflow from again. */
  launch?: unknown;
}

export interface ResumeOptions extends DriveOptions {
  runId: string;
  /**
   * Go on although the workflow or its agents have changed. Results by a replaced agent are kept. A task that has
   * changed in any other way runs again, as does everything after it.
   */
  acceptChanges?: boolean;
}

export interface RunResult {
  runId: string;
  status: Exclude<RunStatus, "running">;
  /** The last step's output. After a failure it is the failed step's, if that has one, and otherwise null. */
  output: unknown;
  error?: RunError;
  /** The branch that holds the result, if the run changed files. */
  branch?: string;
}

/** The options that a project may also keep in its config. */
export const environmentShape = {
  sandbox: z
    .union([z.boolean(), z.strictObject({ network: z.boolean().optional() })], {
      error: "expected true, false or { network: true }",
    })
    .optional(),
  include: z.array(z.string().min(1)).optional(),
  timeoutMs: timeoutSchema.optional(),
};

const driveShape = {
  ...environmentShape,
  cwd: z.string().optional(),
  stateDir: z.string().optional(),
  journal: z.custom<Journal>().optional(),
  signal: z.instanceof(AbortSignal).optional(),
  interrupt: z.instanceof(AbortSignal).optional(),
  onEvent: functionSchema.optional(),
};

/** It is part of a branch name and of commands that people paste. */
const runIdSchema = z
  .string()
  .regex(/^(?!.*(\.\.|\.$|\.lock$))[A-Za-z0-9][\w.-]{0,79}$/, 'use up to 80 letters, digits, "-", "_" or inner dots');

export const runOptionsSchema = z.strictObject({
  ...driveShape,
  input: z.unknown().optional(),
  maxConcurrency: z.int().min(1).optional(),
  runId: runIdSchema.optional(),
  launch: z.unknown().optional(),
});

export const resumeOptionsSchema = z.strictObject({
  ...driveShape,
  runId: z.string(),
  acceptChanges: z.boolean().optional(),
});

export const defaultTimeoutMs = 30 * 60_000;
export const defaultConcurrency = 4;

export function sandboxSetting(sandbox: DriveOptions["sandbox"]): SandboxSetting {
  return sandbox !== false && { network: typeof sandbox === "object" && sandbox.network === true };
}
