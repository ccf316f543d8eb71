import * as Effect from "effect/Effect";
import { type BranchState, keyIn } from "../engine/branch-state.js";
import type { RunContext } from "../engine/context.js";
import { decisionOn } from "../engine/steering.js";
import { evaluate, type Step } from "../engine/step.js";
import { runStep } from "../engine/task.js";
import type { Decision } from "../journal/steering.js";
import { callAt } from "./children.js";
import type { ApprovalProps } from "./elements.js";
import { promptText, scopeOf } from "./scope.js";
import { containerSettings } from "./settings.js";

export function runApproval(run: RunContext, state: BranchState, props: ApprovalProps, place: string): Step<Decision> {
  return Effect.gen(function* () {
    const { id, children, onReject } = yield* evaluate(() => containerSettings("approval", props, place));
    const message = yield* evaluate(() =>
      callAt(place, () => promptText(children, scopeOf(state, place, { writesText: true }))),
    );
    const key = keyIn(state.enclosing, id);
    const decision = yield* decisionOn(run, state, key, { message });
    const { output } = yield* runStep(
      run,
      { descriptor: { ...key, meta: {} }, head: state.head, place },
      () => decision,
    );
    state.outputs.set(id, { json: output });
    if (output.approved || onReject === "continue") return output;
    const error = { code: "rejected", message: `You rejected it: ${output.reason}`, task: key.id };
    return yield* Effect.fail({ status: "failed" as const, error, output });
  });
}
