import * as Effect from "effect/Effect";
import type { RunContext } from "../engine/context.js";
import { keyIn, type Lane } from "../engine/lane.js";
import { evaluate, type Step } from "../engine/stop.js";
import { runStep } from "../engine/task.js";
import type { Decision } from "../steering/record.js";
import { decisionOn } from "../steering/requests.js";
import { callAt } from "./children.js";
import type { ApprovalProps } from "./elements.js";
import { promptText, scopeOf } from "./scope.js";
import { containerSettings } from "./settings.js";

export function runApproval(run: RunContext, lane: Lane, props: ApprovalProps, place: string): Step<Decision> {
  return Effect.gen(function* () {
    const { id, children, onReject } = yield* evaluate(() => containerSettings("approval", props, place));
    const message = yield* evaluate(() => callAt(place, () => promptText(children, scopeOf(lane, place))));
    const key = keyIn(lane.frame, id);
    const decision = yield* decisionOn(run, lane, key, { message });
    const { output } = yield* runStep(
      run,
      { descriptor: { ...key, meta: {} }, head: lane.head, place },
      () => decision,
    );
    lane.outputs.set(id, { json: output });
    if (output.approved || onReject === "continue") return output;
    const error = { code: "rejected", message: `You rejected it: ${output.reason}`, task: key.id };
    return yield* Effect.fail({ status: "failed" as const, error, output });
  });
}
