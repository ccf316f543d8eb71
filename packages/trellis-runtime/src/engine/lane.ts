import * as Effect from "effect/Effect";
import type { RunContext } from "./context.js";
import type { Head } from "./files.js";
import type { Step } from "./stop.js";

/** The state of one line of steps. Only its own fiber changes it, so timing cannot. */
export interface Lane {
  head: Head;
  /** Whether its head is the run's. It is not inside a parallel, or while a change awaits its review. */
  trunk: boolean;
  iteration: number;
  /** The outputs, as JSON, of the steps finished in this lane. Those before it are in its parents. */
  outputs: Map<string, unknown>;
  parent?: Lane;
}

export function trunkLane(): Lane {
  return { head: null, trunk: true, iteration: 0, outputs: new Map() };
}

export function forkLane(parent: Lane, head: Head = parent.head): Lane {
  return { head, trunk: false, iteration: parent.iteration, outputs: new Map(), parent };
}

export function moveHead(run: RunContext, lane: Lane, head: Head): Step<void> {
  return Effect.suspend(() => {
    lane.head = head;
    if (!lane.trunk || head === null || run.rehearsal || run.history.heads.has(head)) return Effect.void;
    run.history.heads.add(head);
    return Effect.promise(() => run.record({ type: "workspace.advanced", head }));
  });
}
