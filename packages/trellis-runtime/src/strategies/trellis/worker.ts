import {
  type Blocked,
  type Complete,
  formatDiagnostic,
  isAuthorRole,
  runtimeFailure,
  settle,
  type WorkerBriefing,
  workEdits,
  workerPrompt,
} from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import { attempt } from "../../engine/attempt.js";
import { accept, type BranchState } from "../../engine/branch-state.js";
import type { Step } from "../../engine/step.js";
import type { TaskResult } from "../../journal/events.js";
import { commandOf, detectedAs, isOptional } from "../../verify/terms.js";
import { claimNotes } from "./learning.js";
import type { PlacedNode, SettledNode, TrellisRun } from "./node.js";
import { type Decided, recordSettlement } from "./settlement.js";
import { failedTurn, readTurn, turnGoal } from "./turn.js";

/** A worker would spend its turn on a linter that is not installed, or on old failures, unless it knew that they may stay. */
function checksForWorker({
  settings,
  observed,
  toldChecks = settings.checks,
}: TrellisRun): Pick<WorkerBriefing, "checks" | "mayStillFail"> {
  const all = toldChecks.map((check, at) => ({ check, before: observed?.baseline?.checks[at] }));
  const counting = all.filter(({ check, before }) => !isOptional(check) || before?.passed !== false);
  const lenient = counting.filter(
    ({ check, before }) => (settings.allowFailing || detectedAs(check)) && before?.report?.complete,
  );
  return {
    checks: counting.map(({ check }) => commandOf(check)),
    mayStillFail: lenient
      .flatMap(({ before }) => before?.report?.tests ?? [])
      .flatMap(({ name, status }) => (status === "failed" ? name : [])),
  };
}

/** Settles `reply` for the work that `first` did. They differ when the reply is a correction. */
async function settleReply(
  trellis: TrellisRun,
  placed: PlacedNode,
  { state, first, reply }: { state: BranchState; first: TaskResult; reply: TaskResult },
): Promise<Decided> {
  const { change, agent } = first;
  const failed = failedTurn({ ...reply, change });
  if (failed) return failed;
  const { assignment } = placed;
  const reading = await readTurn(
    trellis,
    reply,
    { assignment },
    {
      head: change?.commit ?? state.head,
      alsoKnown: [change, ...placed.inputs.map((input) => input.change)].flatMap(
        (known) => known?.files.map((file) => file.path) ?? [],
      ),
      dirs: [first.worktree?.dir, reply.worktree?.dir],
    },
  );
  if (reading.ok) {
    const answer = reading.reply.outcome as Complete | Blocked;
    const { criticalExecutionPolicy } = trellis.settings;
    return {
      ...settle({ assignment, answer, change, criticalExecutionPolicy, protectedPaths: trellis.run.protectedPaths }),
      agent,
      ...(first.leftOut && workEdits(assignment.work) && { leftOut: first.leftOut }),
    };
  }
  const { raw, diagnostics } = reading;
  const failure = runtimeFailure(
    "invalid_return",
    `Its reply was not usable. ${diagnostics.map(formatDiagnostic).join(" ")}`,
  );
  return { ...failure, agent, change: change && { ...change, merged: false }, rejected: { raw, diagnostics } };
}

/** Runs a node that cannot delegate: Terra, Luna, or critical work. */
export function runWorker(trellis: TrellisRun, state: BranchState, placed: PlacedNode): Step<SettledNode> {
  return Effect.gen(function* () {
    const { assignment } = placed;
    const { criticalExecutionPolicy } = trellis.settings;
    const { head } = state;
    const turn = { assignment };
    const critical = isAuthorRole(assignment.role);
    const agent = placed.agent ?? trellis.settings.agents[assignment.role];
    const goal = turnGoal(trellis, placed, {
      ...trellis.pinned,
      place: { phase: "worker", ...(critical && { fuel: { allocated: 1, remaining: 0 } }) },
      turn,
      edits: workEdits(assignment.work),
      prompt: (briefing) =>
        workerPrompt({
          ...briefing,
          ...checksForWorker(trellis),
          criticalExecutionPolicy,
          protectedPaths: trellis.run.protectedPaths,
        }),
    });
    const calls = [goal.descriptor];
    const first = yield* attempt(trellis.run, agent, goal, state);
    let outcome = yield* recordSettlement(trellis, placed, {
      head,
      state,
      decide: () => settleReply(trellis, placed, { state, first, reply: first }),
    });

    // Critical work is allotted one turn, so it cannot pay for a correction.
    const { rejected } = outcome;
    if (rejected && !critical) {
      const correction = turnGoal(trellis, placed, {
        place: { phase: "worker", step: "correction", correction: true },
        turn,
        edits: false,
        prompt: (briefing) => workerPrompt({ ...briefing, failures: [], tried: [], rejected }),
      });
      calls.push(correction.descriptor);
      const reply = yield* attempt(trellis.run, agent, correction, { head: first.commit, width: state.width });
      outcome = yield* recordSettlement(trellis, placed, {
        step: "corrected",
        head,
        state,
        decide: () => settleReply(trellis, placed, { state, first, reply }),
      });
    }
    for (const descriptor of outcome.status === "complete" ? calls : [])
      claimNotes(trellis, state, { descriptor, commit: first.commit, edits: assignment.work === "execute" });
    if (outcome.change?.merged) yield* accept(trellis.run, state, first);
    return outcome;
  });
}
