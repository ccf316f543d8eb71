import type { SandboxSetting } from "@espalier/tool-context";
import type * as Semaphore from "effect/Semaphore";
import type { RunEvent, RunStarted, Spend } from "../journal/events.js";
import type { RunFiles } from "./files.js";
import type { History } from "./history.js";
import type { Readiness } from "./readiness.js";
import type { Stop } from "./stop.js";

/** What a trial walk found. It replays the journal against today's workflow, and runs and writes nothing. */
export interface Rehearsal {
  /** Finished tasks whose results still hold. */
  kept: Set<string>;
  changedTasks: string[];
  changedAgents: Set<string>;
}

/** The state that all tasks of one walk share. */
export interface RunContext {
  runId: string;
  started: RunStarted;
  history: History;
  files: RunFiles;
  sandbox: SandboxSetting;
  /** For a call that sets none of its own. */
  timeoutMs: number;
  slots: Semaphore.Semaphore;
  /** Resolves when the event is durable. */
  record(event: RunEvent): Promise<void>;
  readiness: Readiness;
  /** The tasks that this walk has reached. */
  reached: Set<string>;
  spend: Spend;
  /** Once set, running work finishes and nothing new starts. */
  halted?: Stop;
  rehearsal?: Rehearsal;
}
