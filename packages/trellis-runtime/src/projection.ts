// What it takes to read a run from its events. Nothing here does I/O, so it also loads in a browser.

import type { NodeOutcome, Reading } from "@espalier/trellis-ir";
import type { TaskView } from "./journal/projection.js";
import type { CheckRound } from "./trellis/checks.js";
import type { Phase } from "./trellis/meta.js";
import type { TrellisOutcome } from "./trellis/verdict.js";

export { chargeFor } from "./budget/grant.js";
export { keyOf } from "./journal/events.js";
export { Projection, spendOf } from "./journal/projection.js";

/** The runtime's own tasks have outputs of known types, and trusted metadata says which task is which. */
function outputIn<Output>(phase: Phase): (task: TaskView) => Output | undefined {
  return ({ descriptor: { meta }, output }) =>
    meta.trellis?.phase === phase && !meta.trellis.merge && output ? (output as Output) : undefined;
}

export const readingOf = outputIn<Reading>("validation");
export const settlementOf = outputIn<NodeOutcome>("settlement");
export const checkRoundOf = outputIn<CheckRound>("check");
export const finalOutcomeOf = outputIn<TrellisOutcome>("final");
