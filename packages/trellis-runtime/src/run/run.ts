import { randomBytes, randomUUID } from "node:crypto";
import { realpathSync, statSync } from "node:fs";
import type { Snapshot } from "@espalier/workspace";
import type { ZodType, z } from "zod";
import { type Needs, Preflight } from "../engine/preflight.js";
import { restore, Secrets } from "../engine/secrets.js";
import { EspalierError } from "../errors.js";
import type { Budget, RunEvent, RunStarted } from "../journal/events.js";
import type { RunWriter } from "../journal/journal.js";
import { parseOrRefuse, toJson } from "../parse.js";
import type { RunView } from "../view/projection.js";
import { buildTree, requireWorkflow, type Workflow } from "../workflow/define.js";
import type { Children } from "../workflow/elements.js";
import { StaticWalk } from "../workflow/graph.js";
import {
  type DriveOptions,
  defaultConcurrency,
  type RunOptions,
  type RunResult,
  runOptionsSchema,
  sandboxSetting,
} from "./options.js";
import { Owner } from "./owner.js";
import { enterCheckout } from "./place.js";
import { type Store, withStore } from "./store.js";

/** Such as `20260131-1405-3fa9c1`: sortable, and short enough to type. */
export function newRunId(): string {
  const [date, time] = new Date().toISOString().replace(/[-:]/g, "").split("T");
  return `${date}-${time?.slice(0, 4)}-${randomBytes(3).toString("hex")}`;
}

export function firstEvent(workflow: string, options: RunOptions): RunStarted {
  const { cwd = process.cwd(), maxConcurrency } = options;
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new EspalierError("invalid_options", `There is no folder ${cwd}. Give the project's folder as cwd.`);
  }
  const secrets = new Secrets({ ...options, cwd });
  return {
    type: "run.started",
    workflow,
    input: secrets.withhold(toJson(options.input ?? {})),
    cwd: realpathSync(cwd),
    revision: options.revision,
    maxConcurrency: maxConcurrency ?? defaultConcurrency,
    explicitConcurrency: maxConcurrency !== undefined,
    budget: options.budget,
    include: options.include,
    processTag: randomUUID(),
    launch: secrets.withhold(options.launch),
  };
}

/** The stored input, as the workflow gets it. A `prompt` is for agents, so it does without its secrets, on a resume too. */
function inputOf({ input, runId }: RunStarted & { runId: string }): unknown {
  const what = `The input of run ${runId}`;
  const { prompt } = Object(input) as { prompt?: unknown };
  if (typeof prompt !== "string") return restore(input, what);
  return { ...restore({ ...(input as object), prompt: "" }, what), prompt };
}

/** Builds the tree, and refuses what is wrong with it as far as that can be told now. */
export function prepare(
  workflow: Workflow,
  run: RunStarted & { runId: string },
  { setup }: DriveOptions,
): { tree: Children; needs: Needs } {
  const tree = buildTree(workflow, { runId: run.runId, input: inputOf(run) });
  const { needs } = new StaticWalk(tree, workflow.name, run);
  return { tree, needs: { ...needs, commands: needs.commands || (needs.workspace && setup !== undefined) } };
}

export function requireSameWorkflow({ runId, workflow: name }: RunView, workflow: Workflow): void {
  if (name === workflow.name) return;
  throw new EspalierError("invalid_workflow", `Run ${runId} is of the workflow "${name}", not "${workflow.name}".`);
}

/** The limits that are given replace the stored ones. */
export function raiseBudget(stored: Budget | undefined, given: Budget = {}): Budget | undefined {
  const raised = Object.entries(given).filter(([, limit]) => limit !== undefined);
  return raised.length > 0 ? { ...stored, ...Object.fromEntries(raised) } : stored;
}

export async function asOwner<Result>(
  { journal, stateDir }: Store,
  { runId, writer, preflight, ...options }: DriveOptions & { runId: string; writer: RunWriter; preflight?: Preflight },
  act: (owner: Owner) => Promise<Result>,
): Promise<Result> {
  let owner: Owner | undefined;
  try {
    const events = await journal.read(runId);
    owner = new Owner({ ...options, journal, stateDir, writer, events, preflight });
    return await act(owner);
  } finally {
    await (owner ? owner.close() : writer.release());
  }
}

/**
 * Runs a workflow to its end. A run that fails resolves, with its status. It rejects only when the run is refused
 * before it starts, or when the journal cannot be written.
 */
export async function runWorkflow<Input extends ZodType, Output extends ZodType>(
  workflow: Workflow<Input, Output>,
  options: RunOptions<z.input<Input>> = {},
): Promise<RunResult<z.output<Output>>> {
  requireWorkflow(workflow);
  parseOrRefuse(runOptionsSchema, options, { what: "The call of runWorkflow", code: "invalid_options" });
  return startRun({ workflow: workflow as Workflow, options }) as Promise<RunResult<z.output<Output>>>;
}

/** A run that is ready to be started or queued. */
export interface RunPlan {
  workflow: Workflow;
  options: RunOptions;
  /** For a run that builds on another: its base, the other commits that it needs, and the private repository with both. */
  snapshot?: Snapshot;
  commits?: string[];
  origin?: string;
}

export async function startRun({ workflow, options, snapshot, origin }: RunPlan): Promise<RunResult> {
  const { runId = newRunId() } = options;
  const started = firstEvent(workflow.name, options);
  const { tree, needs } = prepare(workflow, { ...started, runId }, options);
  const preflight = new Preflight(sandboxSetting(options.sandbox));
  await preflight.require(needs, started);

  return withStore(options, async (store) => {
    const checkout = await enterCheckout(started.cwd, store.stateDir, origin);
    const given: RunEvent[] = snapshot ? [{ type: "workspace.created", snapshot }] : [];
    const writer = await store.journal.create(runId, { ...started, checkout }, given);
    return asOwner(store, { ...options, runId, writer, preflight }, (owner) => {
      owner.announceSoFar();
      return owner.execute(tree, { snapshotFirst: needs.workspace, output: workflow.output });
    });
  });
}
