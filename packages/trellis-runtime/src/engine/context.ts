import type { SandboxSetting } from "@espalier/tool-context";
import type { Ledger } from "../budget/ledger.js";
import type { RunEvent, RunStarted, Spend } from "../journal/events.js";
import type { Journal } from "../journal/journal.js";
import type { RunMemory } from "../memory/run-memory.js";
import type { Tracing } from "../run/tracing.js";
import type { Clock } from "./clock.js";
import type { RunFiles } from "./files.js";
import type { History } from "./history.js";
import type { Readiness } from "./readiness.js";
import type { Slots } from "./slots.js";
import type { Stop } from "./stop.js";

/** What a trial walk found. It replays the journal against today's workflow, and runs and writes nothing. */
export interface Rehearsal {
  /** Finished tasks whose results still hold. */
  kept: Set<string>;
  changedTasks: string[];
  changedAgents: Set<string>;
  /** A task ran out of a budget that has changed since, so it and what follows it will run again. */
  budgetChanged: boolean;
}

/** How the caller wants commands and calls to be run. */
export interface Environment {
  sandbox: SandboxSetting;
  /** For a call that sets none of its own. */
  timeoutMs: number;
  include: readonly string[];
  protectedPaths: readonly string[];
  setup: string | undefined;
}

/** The state that all tasks of one walk share. */
export interface RunContext extends Environment {
  runId: string;
  started: RunStarted;
  history: History;
  files: RunFiles;
  clock: Clock;
  slots: Slots;
  ledger: Ledger;
  memory: RunMemory;
  tracing: Tracing;
  cache: Pick<Journal, "readCache" | "writeCache">;
  /** Resolves when the event is durable. One that the journal already holds is not written again. */
  record(event: RunEvent): Promise<void>;
  readiness: Readiness;
  /** The tasks that this walk has reached, and where. */
  reached: Map<string, string>;
  spend: Spend;
  /** Once set, running work finishes and nothing new starts. */
  halted?: Stop;
  rehearsal?: Rehearsal;
}
