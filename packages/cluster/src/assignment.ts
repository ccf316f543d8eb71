import { mkdir } from "node:fs/promises";
import {
  type DriveOptions,
  type Journal,
  Projection,
  type RunError,
  type RunResult,
  type RunView,
  type RunWriter,
  resumeWorkflow,
  type StoreOptions,
  type Workflow,
} from "@espalier/trellis-runtime";
import { endInPlace, hasCode, messageOf, stateDirFor, workspaceOptionsOf } from "@espalier/trellis-runtime/internal";
import { type JobDelivery, openPostgresJournal } from "@espalier/trellis-runtime/postgres";
import { totalTokens } from "@espalier/trellis-runtime/projection";
import { openWorkspace } from "@espalier/workspace";
import type { Instructions, JobData } from "./queue.js";
import { instructionsFor, whyGiveUp } from "./takeover.js";

/** One delivery of a run to a worker. It is plain JSON, so that it can go to a child process. */
export interface Assignment extends JobDelivery, JobData {
  /** The name of the worker's project. */
  project: string;
}

export interface AssignmentResult {
  /** `interrupted` gives the run back to the queue. `stale` means that it was no longer this worker's to take. */
  status: RunResult["status"] | "stale";
  error?: RunError;
  /** During this delivery. */
  spent?: { tokens: number; usd: number };
}

export interface LoadedWorkflow extends Omit<DriveOptions, keyof StoreOptions | "signal" | "interrupt" | "budget"> {
  workflow: Workflow;
}

export interface AssignmentOptions extends Omit<StoreOptions, "journal"> {
  url: string;
  /** Hands the run back. */
  interrupt?: AbortSignal;
  /** Gives the run's workflow, and options such as `sandbox`. `dir` is its folder, as of the commit that was sent. */
  load(place: { run: RunView; dir: string }): LoadedWorkflow | Promise<LoadedWorkflow>;
}

async function resumeFromRemote(
  { run, journal, writer }: { run: RunView; journal: Journal; writer: RunWriter },
  { load, url: _url, cwd = process.cwd(), stateDir = stateDirFor(cwd), ...options }: AssignmentOptions,
  instructions: Instructions,
): Promise<RunResult> {
  const place = workspaceOptionsOf(run, { ...options, cwd, stateDir, epoch: writer.epoch });
  // The run's folder may be newer than this clone's files.
  await mkdir(place.cwd, { recursive: true });
  const workspace = await openWorkspace(place);
  try {
    const code = await workspace.lease(run.detached?.code ?? "");
    try {
      const { workflow, ...settings } = await load({ run, dir: code.dir });
      const store = { cwd, stateDir, journal, writer };
      return await resumeWorkflow(workflow, { ...settings, ...options, ...instructions, ...store, runId: run.runId });
    } finally {
      await code.release();
    }
  } finally {
    await workspace.close();
  }
}

/**
 * Takes the run from whoever had it, and runs it in this process until it stops. A run that cannot start here ends as
 * failed, with the cause. It rejects when the database or the run is lost, by when its agents have been stopped.
 */
export async function driveAssignment(assignment: Assignment, options: AssignmentOptions): Promise<AssignmentResult> {
  const journal = await openPostgresJournal({ url: options.url, project: assignment.project });
  let writer: RunWriter | undefined;

  async function fail(owner: RunWriter, error: RunError): Promise<AssignmentResult> {
    await endInPlace({ journal, runId: assignment.runId, writer: owner }, { status: "failed", error });
    return { status: "failed", error };
  }

  async function execute(owner: RunWriter): Promise<AssignmentResult> {
    const events = await journal.read(assignment.runId);
    const since = events.slice(assignment.after);
    const reason = whyGiveUp(since, assignment.delivery);
    if (reason) return fail(owner, { code: "crash", message: `${reason} Read the workers' logs, then resume it.` });
    const { run } = new Projection(events).report();
    try {
      const instructions = instructionsFor(assignment, since);
      const { status, error } = await resumeFromRemote({ run, journal, writer: owner }, options, instructions);
      const [before, after] = [run.spend, (await journal.get(run.runId))?.spend ?? run.spend];
      const tokens = totalTokens(after) - totalTokens(before);
      return { status, error, spent: { tokens, usd: after.usd - before.usd } };
    } catch (error) {
      if (hasCode(error, "journal_unusable", "ownership_lost")) throw error;
      const { code = "invalid_workflow" } = Object(error) as { code?: string };
      return fail(owner, { code, message: `On the worker ${assignment.worker}: ${messageOf(error)}`, refused: true });
    }
  }

  try {
    writer = await journal.takeOver(assignment);
    return writer ? await execute(writer) : { status: "stale" };
  } finally {
    await writer?.release();
    await journal.close();
  }
}
