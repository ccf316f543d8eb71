import { rootNodeId } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import type { RunContext } from "../engine/context.js";
import { keyIn, type Lane } from "../engine/lane.js";
import { evaluate, type Step } from "../engine/stop.js";
import { claimId, outputOf, runTask } from "../engine/task.js";
import type { TaskDescriptor } from "../journal/events.js";
import { holdDigest } from "../memory/held.js";
import { toJson } from "../parse.js";
import { type AuthorResult, runAuthor } from "./author.js";
import { Checks } from "./checks.js";
import { describeTask, rootJob, type TrellisRun } from "./job.js";
import { requireCap, type TrellisProps, trellisSettings } from "./settings.js";
import { digestOfAnswer } from "./settlement.js";
import { judge, type Proof, type TrellisOutcome } from "./verdict.js";

async function finalOutcome(
  { run, settings, start, settled }: TrellisRun,
  { head }: Lane,
  { settlement, spent, proof, editedAlone }: AuthorResult & { proof: Proof },
): Promise<TrellisOutcome> {
  const { status: _status, change: _change, agent: _agent, ...words } = settlement;
  const range = head !== null && head !== start && { from: await run.files.commit(start), to: head };
  const nodes = [...settled].sort(([one], [other]) => (one < other ? -1 : 1)).map(([, node]) => node);
  const unmerged = [{ ...settlement, node: rootNodeId }, ...nodes].flatMap(({ node, status, code, change }) =>
    change && !change.merged
      ? { node, status, code, commit: change.commit, files: change.files.map((file) => file.path) }
      : [],
  );
  const files = range ? await (await run.files.workspace()).measure(range) : [];
  return {
    ...judge(settlement, { proof, editedAlone, starved: nodes.some(({ code }) => code === "budget_exhausted") }),
    ...words,
    restsOn: settings.checks.length > 0 ? "checks" : "agents_word",
    ...proof,
    files,
    unmerged,
    fuel: { allocated: settings.limits.maxTotalAuthorTurns, spent },
  };
}

function grow(trellis: TrellisRun, lane: Lane, place: string): Step<TrellisOutcome> {
  return Effect.gen(function* () {
    const { run, settings } = trellis;
    const root = rootJob(settings, trellis.frame);
    const checks = new Checks(trellis, lane, root);
    const checked = settings.checks.length > 0;
    if (checked) yield* checks.takeBaseline();
    const authored = yield* runAuthor(trellis, lane, root, checked ? checks : undefined);

    const fuel = { allocated: root.fuel, remaining: root.fuel - authored.spent };
    const final = describeTask(trellis, { ...root, generation: authored.generation }, { phase: "final", fuel });
    const descriptor: TaskDescriptor = { ...final, kind: "runtime" };
    const result = yield* runTask(run, {
      descriptor,
      place,
      head: lane.head,
      work: async () => {
        const outcome = await finalOutcome(trellis, lane, { ...authored, proof: checks.proof() });
        const setback = { kind: "fatal" as const, code: outcome.status, message: outcome.reasons.join(" ") };
        return { output: toJson(outcome), ...(outcome.status !== "complete" && { setback }) };
      },
      digest: ({ output }) => {
        const parcel = digestOfAnswer(trellis, root, descriptor, output as TrellisOutcome);
        return parcel && { ...parcel, held: !lane.trunk && lane.head !== trellis.start };
      },
    });
    holdDigest(lane, descriptor, result);
    return (yield* outputOf({ descriptor }, result)) as TrellisOutcome;
  });
}

/** The whole loop. Any outcome but `complete` fails the step, with the outcome as its output. */
export function runTrellis(run: RunContext, lane: Lane, props: TrellisProps, place: string): Step<TrellisOutcome> {
  return Effect.gen(function* () {
    const { frame, head: start } = lane;
    const settings = yield* evaluate(() => trellisSettings(props, place));
    yield* evaluate(() => requireCap(settings, run.started));
    const key = keyIn(frame, settings.id);
    yield* claimId(run, key, place);
    const close = run.ledger.open(key, settings.budget);
    const outcome = yield* Effect.ensuring(
      grow({ run, settings, frame, start, settled: new Map() }, lane, place),
      Effect.sync(close),
    );
    lane.proven = { head: lane.head, checks: settings.checks };
    lane.outputs.set(settings.id, { json: outcome });
    const { result: schema } = settings.outputs;
    return schema ? { ...outcome, result: yield* evaluate(() => schema.parse(outcome.result)) } : outcome;
  });
}
