import {
  type Blocked,
  type Complete,
  formatDiagnostic,
  isAuthorRole,
  runtimeFailure,
  settle,
  workEdits,
  workerPrompt,
} from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import { type Lane, moveHead } from "../engine/lane.js";
import type { Step } from "../engine/stop.js";
import type { TaskResult } from "../journal/events.js";
import type { Job, SettledNode, TrellisRun } from "./job.js";
import { type Decided, recordSettlement } from "./settlement.js";
import { failedTurn, readTurn, takeTurn } from "./turn.js";

/** Settles `reply` for the work that `first` did. They differ when the reply is a correction. */
async function settleReply(
  trellis: TrellisRun,
  job: Job,
  { lane, first, reply }: { lane: Lane; first: TaskResult; reply: TaskResult },
): Promise<Decided> {
  const { change, agent } = first;
  const failed = failedTurn({ ...reply, change });
  if (failed) return failed;
  const { assignment } = job;
  const reading = await readTurn(
    trellis,
    reply,
    { assignment },
    {
      head: change?.commit ?? lane.head,
      alsoKnown: [change, ...job.inputs.map((input) => input.change)].flatMap(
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
export function runWorker(trellis: TrellisRun, lane: Lane, job: Job): Step<SettledNode> {
  return Effect.gen(function* () {
    const { assignment } = job;
    const { checks, criticalExecutionPolicy } = trellis.settings;
    const { head } = lane;
    const turn = { assignment };
    const critical = isAuthorRole(assignment.role);
    const first = yield* takeTurn(trellis, job, {
      place: { phase: "worker", ...(critical && { fuel: { allocated: 1, remaining: 0 } }) },
      head,
      width: lane.width,
      turn,
      edits: workEdits(assignment.work),
      prompt: (briefing) =>
        workerPrompt({ ...briefing, checks, criticalExecutionPolicy, protectedPaths: trellis.run.protectedPaths }),
    });
    let outcome = yield* recordSettlement(trellis, job, {
      head,
      lane,
      decide: () => settleReply(trellis, job, { lane, first, reply: first }),
    });

    // Critical work is allotted one turn, so it cannot pay for a correction.
    const { rejected } = outcome;
    if (rejected && !critical) {
      const reply = yield* takeTurn(trellis, job, {
        place: { phase: "worker", step: "correction", correction: true },
        head: first.change?.commit ?? head,
        width: lane.width,
        turn,
        edits: false,
        prompt: (briefing) => workerPrompt({ ...briefing, rejected }),
      });
      outcome = yield* recordSettlement(trellis, job, {
        step: "corrected",
        head,
        lane,
        decide: () => settleReply(trellis, job, { lane, first, reply }),
      });
    }
    if (outcome.change?.merged) yield* moveHead(trellis.run, lane, outcome.change.commit);
    return outcome;
  });
}
