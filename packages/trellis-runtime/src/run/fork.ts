import { randomUUID } from "node:crypto";
import type { ZodType, z } from "zod";
import { Preflight } from "../engine/preflight.js";
import { EspalierError, someOf } from "../errors.js";
import { keyOf, type RunEvent, type RunStarted, type StoredEvent, type TaskKey } from "../journal/events.js";
import type { RunWriter } from "../journal/journal.js";
import { isSteering } from "../journal/steering.js";
import { parseOrRefuse } from "../parse.js";
import { Projection } from "../view/projection.js";
import { whyForkCannotHelp } from "../view/refusals.js";
import { requireWorkflow, type Workflow } from "../workflow/define.js";
import { changesBehind, lostTasks } from "./lost-tasks.js";
import { type ForkOptions, forkOptionsSchema, type RunResult, sandboxSetting } from "./options.js";
import { Owner } from "./owner.js";
import { enterCheckout, workspaceOptionsOf } from "./place.js";
import { asOwner, newRunId, prepare, raiseBudget, requireSameWorkflow } from "./run.js";
import { withStore } from "./store.js";

/** The original is only read. No owner has the epoch 0. */
const reader: RunWriter = {
  epoch: 0,
  append: () => Promise.reject(new Error("A fork writes nothing to its original.")),
  poll: async () => ({ cancelRequested: false, messages: [] }),
  release: async () => {},
};

/** What a fork takes over: the kept results, with the person's words up to then. Spend and digests stay behind. */
function inheritance(
  events: readonly StoredEvent[],
  { kept, at }: { kept: ReadonlySet<string>; at: TaskKey },
): RunEvent[] {
  const latest = new Map<string, StoredEvent>();
  for (const event of events) {
    const wanted = (event.type === "task.started" || event.type === "task.finished") && kept.has(keyOf(event));
    if (wanted) latest.set(`${event.type} ${keyOf(event)}`, event);
  }
  const results = new Set(latest.values());
  const forkSeq = events.find((event) => event.type === "task.started" && keyOf(event) === keyOf(at))?.seq ?? 0;
  // An approval of what the fork does afresh must be given afresh.
  const standing = new Set(
    events.flatMap((event) => {
      const holds =
        event.type === "approval.requested" &&
        event.task !== keyOf(at) &&
        (event.seq < forkSeq || kept.has(event.task));
      return holds ? event.approval : [];
    }),
  );
  return events.flatMap((stored): RunEvent[] => {
    const { runId: _run, seq, at: _time, ...event } = stored;
    if (event.type === "workspace.created") return [event];
    if (isSteering(event)) return ("approval" in event ? standing.has(event.approval) : seq < forkSeq) ? [event] : [];
    if (event.type === "memory.noted") return kept.has(keyOf(event)) ? [event] : [];
    if (!results.has(stored)) return [];
    return event.type === "task.started"
      ? [{ ...event, reserved: undefined }]
      : [{ ...event, usage: undefined, digest: undefined, inherited: true } as RunEvent];
  });
}

/** The results that were there when the task last started. A fork at that task is expected to keep them. */
function finishedBefore(events: readonly StoredEvent[], at: TaskKey): Set<RunEvent> {
  const start = events.findLastIndex((event) => event.type === "task.started" && keyOf(event) === keyOf(at));
  return new Set(events.slice(0, start).filter(({ type }) => type === "task.finished"));
}

/**
 * Starts a new run from the results and files of another, as they were before one of its tasks. That task and all
 * that follows it run afresh, with today's workflow and agents. The original is untouched.
 */
export async function forkWorkflow<Output extends ZodType>(
  workflow: Workflow<ZodType, Output>,
  options: ForkOptions,
): Promise<RunResult<z.output<Output>>> {
  requireWorkflow(workflow);
  parseOrRefuse(forkOptionsSchema, options, { what: "The call of forkWorkflow", code: "invalid_options" });
  const { from, note, runId = newRunId() } = options;
  const at = { id: options.at, iteration: options.iteration ?? 0 };
  const preflight = new Preflight(sandboxSetting(options.sandbox));
  return withStore(options, async (store) => {
    const events = await store.journal.read(from);
    if (!events.some((event) => event.type === "task.started" && keyOf(event) === keyOf(at))) {
      throw new EspalierError(
        "invalid_options",
        `Run ${from} has no task "${at.id}". "espalier inspect ${from}" lists its tasks.`,
      );
    }
    const before = events.filter((event) => !(event.type === "task.finished" && keyOf(event) === keyOf(at)));
    const original = new Owner({ ...options, ...store, writer: reader, events: before });
    requireSameWorkflow(original.found, workflow);
    const { runId: _run, seq: _seq, at: _time, ...pinned } = original.started;
    const budget = raiseBudget(original.found.budget, options.budget);
    const { launch = pinned.launch } = options;
    const { cwd, origin } = workspaceOptionsOf(original.found, { ...options, ...store });
    const started: RunStarted = {
      ...pinned,
      cwd,
      detached: undefined,
      budget,
      launch: original.secrets.withhold(launch),
      note: original.secrets.remove(note),
      processTag: randomUUID(),
      forkedFrom: { runId: from, at: at.id },
    };
    const { tree, needs } = prepare(workflow, { ...started, runId }, options);
    const { dryReplay, history } = await original.replayDry(tree, budget);
    const earlier = finishedBefore(events, at);
    const lost = lostTasks(history, dryReplay).filter((task) => earlier.has(task));
    const changes = changesBehind(lost, dryReplay);
    if (changes.length > 0 && !options.acceptChanges) {
      const cost = "The fork would do these again too, and all that follows them. Undo that, or accept the changes.";
      throw new EspalierError(
        "run_changed",
        `The workflow has changed since run ${from} began:\n  ${someOf(changes)}\n${cost}`,
      );
    }
    const refusal = whyForkCannotHelp(new Projection(events).report(), at, { note });
    if (refusal && changes.length === 0 && !dryReplay.redoes) {
      const whole = new Owner({ ...options, ...store, writer: reader, events });
      // Today's workflow may have steps after the original's last.
      const isLonger = whole.found.status === "succeeded" && (await whole.replayDry(tree, budget)).dryReplay.hasWork;
      if (!isLonger) throw new EspalierError("invalid_options", refusal);
    }
    await preflight.require(needs, { ...options, cwd: started.cwd });
    await original.requireCommits(dryReplay.kept);

    const accepted = [...dryReplay.changedAgents, ...changes];
    const taken: RunEvent[] = [
      ...inheritance(events, { kept: dryReplay.kept, at }),
      { type: "run.resumed", accepted, discarded: [] },
    ];
    const checkout = await enterCheckout(cwd, store.stateDir, origin);
    const writer = await store.journal.create(runId, { ...started, checkout }, taken);
    return asOwner(store, { ...options, runId, writer, preflight }, (owner) => {
      owner.announceSoFar();
      return owner.execute(tree, { snapshotFirst: needs.workspace, output: workflow.output });
    });
  }) as Promise<RunResult<z.output<Output>>>;
}
