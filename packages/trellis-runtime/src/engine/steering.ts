import * as Effect from "effect/Effect";
import { hashOf } from "../hash.js";
import { keyOf, type TaskKey } from "../journal/events.js";
import type { Approval, Decision, Question } from "../journal/steering.js";
import type { BranchState } from "./branch-state.js";
import type { RunContext } from "./context.js";
import type { Step } from "./step.js";

/** A fork inherits only some of its original's names, so counting them would not do. */
function nextName(letter: string, taken: readonly string[]): string {
  return `${letter}${Number(taken.at(-1)?.slice(1) ?? 0) + 1}`;
}

/** `occasion` tells this asking from others by the same node. The same question on one occasion is recorded once. */
export function ask(
  run: RunContext,
  asked: Omit<Question, "question" | "answer" | "overtaken"> & { asker: string },
  occasion?: unknown,
): Promise<void> {
  const question = nextName(
    "q",
    run.history.steering.questions.map((known) => known.question),
  );
  return run.record({
    type: "question.asked",
    question,
    source: hashOf([asked.asker, asked.text, occasion]),
    ...asked,
  });
}

/** The person's decision on exactly this, after exactly what has come before. Without one, the step pauses, and what runs beside it goes on. */
export function decisionOn(
  run: RunContext,
  state: BranchState,
  task: TaskKey,
  request: Pick<Approval, "message" | "program">,
): Step<Decision> {
  return Effect.suspend(() => {
    const { approvals } = run.history.steering;
    const outputs: unknown[] = [];
    for (let holder: BranchState | undefined = state; holder; holder = holder.parent) outputs.push([...holder.outputs]);
    const source = hashOf([keyOf(task), request.program ?? request.message, state.head, outputs]);
    const asked = approvals.find((known) => known.source === source);
    if (asked?.decision) return Effect.succeed(asked.decision);
    if (!asked && run.dryReplay) run.dryReplay.hasWork = true;
    const taken = approvals.map((known) => known.approval);
    const approval = asked?.approval ?? nextName("a", taken);
    const error = { code: "approval_needed", message: `It waits for your decision on ${approval}.`, task: task.id };
    const requesting = Effect.promise(() =>
      run.record({ type: "approval.requested", approval, task: keyOf(task), source, ...request }),
    );
    return Effect.andThen(requesting, Effect.fail({ status: "paused" as const, error }));
  });
}
