import { randomBytes, randomUUID } from "node:crypto";
import { realpathSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { endTaggedProcesses } from "@espalier/workspace";
import type { ZodType, z } from "zod";
import { nameOf } from "../engine/history.js";
import { type Needs, Readiness } from "../engine/readiness.js";
import { EspalierError } from "../errors.js";
import { keyOf, type RunEvent, type RunStarted } from "../journal/events.js";
import type { RunWriter } from "../journal/journal.js";
import { parseOrRefuse, toJson } from "../parse.js";
import { callAt } from "../workflow/children.js";
import { isWorkflow, type Workflow } from "../workflow/define.js";
import type { Children } from "../workflow/elements.js";
import { survey } from "../workflow/survey.js";
import {
  type DriveOptions,
  defaultConcurrency,
  type ResumeOptions,
  type RunOptions,
  type RunResult,
  resumeOptionsSchema,
  runOptionsSchema,
  type StoreOptions,
  sandboxSetting,
} from "./options.js";
import { Owner } from "./owner.js";
import { type Store, withStore } from "./store.js";

/** Such as `20260131-1405-3fa9c1`: sortable, and short enough to type. */
function newRunId(): string {
  const [date, time] = new Date().toISOString().replace(/[-:]/g, "").split("T");
  return `${date}-${time?.slice(0, 4)}-${randomBytes(3).toString("hex")}`;
}

function requireWorkflow(workflow: unknown): void {
  if (!isWorkflow(workflow))
    throw new EspalierError("invalid_workflow", "That is not a workflow. Make one with defineWorkflow.");
}

function prepare(workflow: Workflow, runId: string, started: RunStarted): { tree: Children; needs: Needs } {
  const given = structuredClone(started.input);
  const what = `The input of the workflow "${workflow.name}"`;
  const input = workflow.input ? parseOrRefuse(workflow.input, given, { what, code: "invalid_input" }) : given;
  const tree = callAt(`The workflow "${workflow.name}"`, () => workflow.build({ input, runId }));
  return { tree, needs: survey(tree, started) };
}

async function asOwner<Result>(
  { journal, stateDir }: Store,
  { runId, writer, readiness, ...options }: DriveOptions & { runId: string; writer: RunWriter; readiness?: Readiness },
  act: (owner: Owner) => Promise<Result>,
): Promise<Result> {
  let owner: Owner | undefined;
  try {
    const events = await journal.read(runId);
    owner = new Owner({ ...options, stateDir, writer, events, readiness });
    return await act(owner);
  } finally {
    await (owner ? owner.close() : writer.release());
  }
}

/**
 * Runs a workflow to its end. A run that fails resolves, with its status. It rejects only when the run is refused
 * before it starts, or when the journal cannot be written.
 */
export async function runWorkflow<Schema extends ZodType>(
  workflow: Workflow<Schema>,
  options: RunOptions<z.input<Schema>> = {},
): Promise<RunResult> {
  requireWorkflow(workflow);
  parseOrRefuse(runOptionsSchema, options, { what: "The call of runWorkflow", code: "invalid_options" });
  const { runId = newRunId(), cwd = process.cwd(), maxConcurrency } = options;
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new EspalierError("invalid_options", `There is no folder ${cwd}. Give the project's folder as cwd.`);
  }
  const started: RunStarted = {
    type: "run.started",
    workflow: workflow.name,
    input: toJson(options.input ?? {}),
    cwd: realpathSync(cwd),
    maxConcurrency: maxConcurrency ?? defaultConcurrency,
    explicitConcurrency: maxConcurrency !== undefined,
    processTag: randomUUID(),
    launch: options.launch,
  };
  const { tree, needs } = prepare(workflow as Workflow, runId, started);
  const readiness = new Readiness(sandboxSetting(options.sandbox));
  await readiness.require(needs, cwd);

  return withStore(options, async (store) => {
    const writer = await store.journal.create(runId, started);
    return asOwner(store, { ...options, runId, writer, readiness }, (owner) => {
      owner.announce(owner.started);
      return owner.drive(tree, { snapshotFirst: needs.workspace });
    });
  });
}

/** Compares the journal with today's workflow, and gives the event that lets the run go on. */
async function reconcile(owner: Owner, tree: Children, acceptChanges: boolean): Promise<RunEvent> {
  const { rehearsal, run, refusal } = await owner.rehearse(tree);
  const lost = [...run.history.finished.values()].filter((task) => !rehearsal.kept.has(keyOf(task)));
  if (refusal && lost.length > 0) throw new EspalierError("invalid_workflow", refusal.error.message);
  const unreached = lost.map((task) => `task ${nameOf(task)} has finished, but is now gone or comes after a new one`);
  const accepted = [
    ...[...rehearsal.changedAgents].filter((change) => !run.history.accepted.has(change)),
    ...(rehearsal.changedTasks.length > 0 ? rehearsal.changedTasks : unreached),
  ];
  if (accepted.length > 0 && !acceptChanges) {
    const listed = accepted
      .slice(0, 10)
      .map((change) => `\n  ${change}`)
      .join("");
    const more = accepted.length > 10 ? `\n  and ${accepted.length - 10} more` : "";
    const cost =
      lost.length > 0
        ? `${lost.length} finished task(s) are then set aside, and run again if reached`
        : "finished results are then kept";
    throw new EspalierError(
      "run_changed",
      `The workflow or its agents have changed since run ${run.runId} began:${listed}${more}\nUndo that, or accept the changes: ${cost}.`,
    );
  }
  return { type: "run.resumed", accepted, discarded: lost.map(({ id, iteration }) => ({ id, iteration })) };
}

/**
 * Goes on with a run that has not succeeded, with its stored input, folder and cap. No finished task runs again,
 * but a failure that ended the run gets a fresh attempt. For a run that has succeeded it gives the stored result.
 */
export async function resumeWorkflow(workflow: Workflow, options: ResumeOptions): Promise<RunResult> {
  requireWorkflow(workflow);
  parseOrRefuse(resumeOptionsSchema, options, { what: "The call of resumeWorkflow", code: "invalid_options" });
  const { runId, acceptChanges = false } = options;
  const readiness = new Readiness(sandboxSetting(options.sandbox));
  return withStore(options, async (store) =>
    asOwner(store, { ...options, writer: await store.journal.claim(runId), readiness }, async (owner) => {
      const { status, output, branch, processTag, workflow: name, cwd } = owner.found;
      if (status === "succeeded") return { runId, status, output, ...(branch && { branch }) };
      await endTaggedProcesses(processTag);
      if (name !== workflow.name) {
        throw new EspalierError(
          "invalid_workflow",
          `Run ${runId} is of the workflow "${name}", not "${workflow.name}".`,
        );
      }
      const { tree, needs } = prepare(workflow, runId, owner.started);
      const resumed = await reconcile(owner, tree, acceptChanges);
      await readiness.require(needs, cwd);
      await owner.record(resumed);
      return owner.drive(tree, { snapshotFirst: needs.workspace });
    }),
  );
}

const cancelPatienceMs = 60_000;

/**
 * Cancels a run, whichever process owns it, and resolves when none of its agents is left. What was merged stays on
 * its branch, and it can be resumed. A run that has already ended keeps its status.
 */
export async function cancelRun(runId: string, options: StoreOptions = {}): Promise<RunResult["status"]> {
  return withStore(options, async (store) => {
    for (const deadline = Date.now() + cancelPatienceMs; Date.now() < deadline; await sleep(100)) {
      if ((await store.journal.get(runId))?.status === "running") {
        await store.journal.requestCancel(runId);
        continue;
      }
      const writer = await store.journal.claim(runId).catch((error: unknown) => {
        if (!(error instanceof EspalierError && error.code === "run_owned")) throw error;
      });
      if (!writer) continue;
      return asOwner(store, { runId, writer }, async (owner) => {
        const { status } = owner.found;
        const over = status === "succeeded" || status === "failed" || status === "cancelled";
        return over ? status : (await owner.end({ status: "cancelled" })).status;
      });
    }
    throw new EspalierError(
      "run_owned",
      `The process that owns run ${runId} does not answer. If it is suspended, continue it or kill it, then cancel again.`,
    );
  });
}
