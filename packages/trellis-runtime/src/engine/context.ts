import type { SandboxSetting } from "@espalier/tool-context";
import type { Semaphore } from "effect/Semaphore";
import type { RunEvent, RunStarted, Spend } from "../journal/events.js";
import type { Journal } from "../journal/journal.js";
import type { Ledger } from "./budget/ledger.js";
import type { Clock } from "./clock.js";
import type { RunFiles } from "./files.js";
import type { History } from "./history.js";
import type { RunMemory } from "./memory/run-memory.js";
import type { Preflight } from "./preflight.js";
import type { Secrets } from "./secrets.js";
import type { Halt } from "./step.js";
import type { Tracing } from "./tracing.js";

/** What a trial walk found. It replays the journal against today's workflow, and runs and writes nothing. */
export interface DryReplay {
  /** Finished tasks whose results still hold. */
  kept: Set<string>;
  changedTasks: string[];
  changedAgents: Set<string>;
  /** Finished calls that are to be made again, since they crashed. */
  crashed: ReadonlySet<string>;
  /** A call crashed, or a task ran out of a budget that has changed since. That task and what follows it will run again. */
  redoes: boolean;
  /** The walk has met a task that might now end in another way than it did, or that has not ended. */
  hasWork: boolean;
}

/** A command for each worktree, or an `install` for those whose commit declares other dependencies than are installed. */
export type Setup = string | { install: string };

/** How the caller wants commands and calls to be run. */
export interface Environment {
  sandbox: SandboxSetting;
  /** For a call that sets none of its own. */
  timeoutMs: number;
  include: readonly string[];
  protectedPaths: readonly string[];
  setup: Setup | undefined;
}

/** The state that all tasks of one walk share. */
export interface RunContext extends Environment {
  runId: string;
  started: RunStarted;
  history: History;
  files: RunFiles;
  /** One permit for each attempt that may run at once. */
  slots: Semaphore;
  ledger: Ledger;
  /** The caller's own, if it gave one. */
  clock?: Clock;
  memory: RunMemory;
  secrets: Secrets;
  tracing: Tracing;
  cache: Pick<Journal, "readCache" | "writeCache">;
  /** Resolves when the event is durable. One that the journal already holds is not written again. */
  record(event: RunEvent): Promise<void>;
  preflight: Preflight;
  /** The tasks that this walk has reached, and where. */
  reached: Map<string, string>;
  spend: Spend;
  /** Once set, running work finishes and nothing new starts. */
  halted?: Halt;
  dryReplay?: DryReplay;
}
