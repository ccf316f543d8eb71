import type { MemoryStore } from "@espalier/memory-core";
import type { SandboxSetting } from "@espalier/tool-context";
import { normalizePath } from "@espalier/trellis-ir";
import type { Snapshot, Workspace, WorkspaceOptions } from "@espalier/workspace";
import { z } from "zod";
import { budgetSchema } from "../engine/budget/grant.js";
import type { Clock } from "../engine/clock.js";
import type { Environment, Setup } from "../engine/context.js";
import type { Budget, RunError, RunStatus, StoredEvent } from "../journal/events.js";
import type { Journal, RunWriter } from "../journal/journal.js";
import { functionSchema, lowestNamedPort, timeoutSchema } from "../schemas.js";

export interface StoreOptions {
  /** The project, or a folder in it. Default: the current folder. */
  cwd?: string;
  /** Holds the journal and the worktrees. Default: `ESPALIER_HOME`, or else the project's folder in the user's state. */
  stateDir?: string;
  /** Default: Postgres at `ESPALIER_DATABASE_URL`, or else SQLite in `stateDir`. A journal that you pass is yours to close. */
  journal?: Journal;
  /** The git remote through which detached runs travel. Default: `ESPALIER_REMOTE`, or else `origin`. */
  remote?: string;
}

/** What confined commands may reach besides their worktree. */
export interface SandboxOptions {
  /** The whole network, and with it every port of this machine. Default: false. */
  network?: boolean;
  /** TCP ports on this machine's `localhost`, such as a database's. */
  ports?: readonly number[];
  /** Variables that commands get although they look secret. Their values are still removed from all text. */
  env?: readonly string[];
}

export interface DriveOptions extends StoreOptions {
  /** Ends the run as `cancelled`. */
  signal?: AbortSignal;
  /** Ends the run as `interrupted`, as Ctrl-C does. */
  interrupt?: AbortSignal;
  /** Called in order, as each event becomes durable. If it throws, the run goes on and a warning is printed. */
  onEvent?(event: StoredEvent): void;
  /** How checks and agents' commands are confined. Default: confined, with no network. */
  sandbox?: boolean | SandboxOptions;
  /** Paths or globs of secret or very large files that worktrees need, such as `.env`. Each must match something. */
  include?: readonly string[];
  /** For each agent call, function task and check. Default: 30 minutes. */
  timeoutMs?: number;
  /** Files and folders that no merged change may touch. */
  protectedPaths?: readonly string[];
  /**
   * A command that runs in each worktree before use, sandboxed, but with the network. Given as `{ install }`, it runs
   * only where the declared dependencies differ from the installed ones.
   */
  setup?: Setup;
  /** For the whole run. On a resume, the limits that are given replace the stored ones. */
  budget?: Budget;
  /** Default: Postgres at `ESPALIER_DATABASE_URL`, or else SQLite in `stateDir`. A store that you pass is yours to close. */
  memoryStore?: MemoryStore;
  /** Default: git worktrees in `stateDir`. */
  openWorkspace?(options: WorkspaceOptions): Promise<Workspace>;
  /** Default: the system's. */
  clock?: Clock;
  /** With `recordContent`, OpenTelemetry spans hold prompts and replies. Default: they hold neither. */
  telemetry?: { recordContent?: boolean };
}

export interface RunOptions<Input = unknown> extends DriveOptions {
  input?: Input;
  /** How many tasks run at once. Default: 4. A workflow with a Trellis must be given it. */
  maxConcurrency?: number;
  /** A branch, tag or commit of the repository to start from. Default: the checkout as it stands. */
  revision?: string;
  /** Default: a new one. */
  runId?: string;
  /** JSON of your own, kept with the run, such as where to load the workflow from again. */
  launch?: unknown;
}

/** Which files workers get. */
export interface CodeOptions {
  /** Whether uncommitted and untracked files go to the remote. Without a choice, a checkout that has any is refused. */
  uncommitted?: "send" | "leave";
  /** Files that workers need, such as the workflow's own. A commit that lacks one is refused. */
  requires?: readonly string[];
}

/** All else is up to the worker, such as the sandbox and the memory store. */
export type DetachOptions<Input = unknown> = CodeOptions &
  Pick<RunOptions<Input>, keyof typeof sentToWorkers | "cwd" | "stateDir" | "remote"> & {
    /** From `pinCode`. Default: the checkout as it is now. */
    code?: Snapshot;
  };

export interface ResumeOptions extends DriveOptions {
  runId: string;
  /** For a caller that already owns the run. It is yours to release. Default: the run is claimed. */
  writer?: RunWriter;
  /**
   * Go on although the workflow or its agents have changed. Results by a replaced agent are kept. A task that has
   * changed in any other way runs again, as does everything after it.
   */
  acceptChanges?: boolean;
  /** Your word on the tool calls that may not be repeated and whose outcome is unknown. Without it the run pauses. */
  unknownEffects?: "happened" | "did-not-happen";
}

export interface ForkOptions extends DriveOptions, Pick<RunOptions, "runId" | "launch"> {
  /** The id of the original run. */
  from: string;
  /** The id of the first task to run afresh. */
  at: string;
  /** Of that task. Default: 0. */
  iteration?: number;
  /** Added to the prompt of every agent that the fork calls. A fork of a fork does not repeat the earlier one's. */
  note?: string;
  /** Go on although a task before `at` has changed, and so runs again as well. */
  acceptChanges?: boolean;
}

interface Ended {
  runId: string;
  error?: RunError;
  /** The branch that holds the result, if the run changed files. */
  branch?: string;
  /** Set by a resume that ran and wrote nothing, since the run would only have stopped in the same way. */
  unchanged?: true;
  /** With `unchanged`: why, and what to do instead. */
  whyUnchanged?: string;
}

/** `output` is the last step's. After a failure it is the failed step's, if that has one, and otherwise null. */
export type RunResult<Output = unknown> = Ended &
  ({ status: "succeeded"; output: Output } | { status: Exclude<RunStatus, "running" | "succeeded">; output: unknown });

/** A run in a subfolder may protect what lies above it. */
function protectedPath(path: string): string | null {
  const [, up = "", rest = ""] = /^((?:\.\.\/)*)(.*)$/s.exec(path) ?? [];
  const normal = normalizePath(rest);
  return normal && up + normal;
}

const port = `expected a number from ${lowestNamedPort} to 65535; a lower port needs network: true`;
const sandboxOptionsSchema = z.strictObject({
  network: z.boolean().optional(),
  ports: z.array(z.int(port).min(lowestNamedPort, port).max(65535, port)).optional(),
  env: z.array(z.string().regex(/^[A-Za-z_][\w.-]*$/, "expected the name of a variable, without a value")).optional(),
});

/** A union would say only that neither form fits, and not which field is wrong. */
const sandboxSchema = z.custom<boolean | SandboxOptions>().superRefine((value, context) => {
  if (typeof value === "boolean") return;
  if (typeof value !== "object" || value === null || Array.isArray(value))
    return context.addIssue('expected true, false or an object such as { ports: [6379], env: ["REDIS_URL"] }');
  for (const { path, message } of sandboxOptionsSchema.safeParse(value).error?.issues ?? [])
    context.addIssue({ code: "custom", path, message });
});

/** The options that a project may also keep in its config. */
export const environmentShape = {
  sandbox: sandboxSchema.optional(),
  include: z.array(z.string().min(1)).optional(),
  timeoutMs: timeoutSchema.optional(),
  protectedPaths: z
    .array(
      z.string().refine((path) => protectedPath(path) !== null, "expected a relative file or folder, with no glob"),
    )
    .optional(),
  setup: z
    .union([z.string().regex(/\S/), z.strictObject({ install: z.string().regex(/\S/) })], {
      error: "expected a shell command, or { install: command }",
    })
    .optional(),
  budget: budgetSchema.optional(),
};

const driveShape = {
  ...environmentShape,
  cwd: z.string().optional(),
  stateDir: z.string().optional(),
  journal: z.custom<Journal>().optional(),
  remote: z.string().optional(),
  signal: z.instanceof(AbortSignal).optional(),
  interrupt: z.instanceof(AbortSignal).optional(),
  onEvent: functionSchema.optional(),
  memoryStore: z
    .custom<MemoryStore>((store) => typeof Object(store).recall === "function", "expected an open memory store")
    .optional(),
  openWorkspace: functionSchema.optional(),
  clock: z.custom<Clock>((clock) => typeof Object(clock).sleep === "function", "expected a clock").optional(),
  telemetry: z.strictObject({ recordContent: z.boolean().optional() }).optional(),
};

/** It is part of a branch name and of commands that people paste. */
const runIdSchema = z
  .string()
  .regex(/^(?!.*(\.\.|\.$|\.lock$))[A-Za-z0-9][\w.-]{0,79}$/, 'use up to 80 letters, digits, "-", "_" or inner dots');

export const runOptionsSchema = z.strictObject({
  ...driveShape,
  input: z.unknown().optional(),
  maxConcurrency: z.int().min(1).optional(),
  revision: z.string().min(1).optional(),
  runId: runIdSchema.optional(),
  launch: z.unknown().optional(),
});

const sentToWorkers = {
  input: true,
  maxConcurrency: true,
  revision: true,
  runId: true,
  launch: true,
  budget: true,
} as const;

export const detachOptionsSchema = runOptionsSchema
  .pick({ ...sentToWorkers, cwd: true, stateDir: true, remote: true, journal: true })
  .extend({
    code: z.custom<Snapshot>().optional(),
    uncommitted: z.enum(["send", "leave"]).optional(),
    requires: z.array(z.string()).optional(),
  });

export const forkOptionsSchema = runOptionsSchema.omit({ input: true, maxConcurrency: true, revision: true }).extend({
  from: z.string(),
  at: z.string(),
  iteration: z.int().min(0).optional(),
  acceptChanges: z.boolean().optional(),
  note: z.string().regex(/\S/).optional(),
});

export const resumeOptionsSchema = z.strictObject({
  ...driveShape,
  runId: z.string(),
  writer: z.custom<RunWriter>().optional(),
  acceptChanges: z.boolean().optional(),
  unknownEffects: z.enum(["happened", "did-not-happen"]).optional(),
});

export const defaultConcurrency = 4;

export function sandboxSetting(sandbox: DriveOptions["sandbox"]): SandboxSetting {
  if (sandbox === false) return false;
  const { network = false, ports = [], env = [] } = typeof sandbox === "object" ? sandbox : {};
  return {
    network,
    ...(ports.length > 0 && { ports: [...new Set(ports)] }),
    ...(env.length > 0 && { env: [...new Set(env)] }),
  };
}

export function environmentOf({
  sandbox,
  timeoutMs = 30 * 60_000,
  include = [],
  protectedPaths = [],
  setup,
}: DriveOptions): Environment {
  return {
    sandbox: sandboxSetting(sandbox),
    timeoutMs,
    include,
    protectedPaths: protectedPaths.flatMap((path) => protectedPath(path) ?? []),
    setup,
  };
}
