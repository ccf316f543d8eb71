import type { MemoryConfig } from "@espalier/memory-core";
import * as Effect from "effect/Effect";
import type { RunEvent } from "../journal/events.js";
import type { RunContext } from "./context.js";
import type { Head } from "./files.js";
import type { Step } from "./stop.js";

/** What a step inherits from the elements around it. */
export interface Frame {
  /** The iteration of each loop around it, outermost first. */
  loops: readonly number[];
  memory: MemoryConfig | undefined;
}

/** A finished step's output as JSON, or why it has none. */
export type Output = { json: unknown } | { absent: string };

/** The state of one line of steps. Only its own fiber changes it, so timing cannot. */
export interface Lane {
  head: Head;
  /** Whether its head is the run's. It is not inside a parallel, or while a change awaits its review. */
  trunk: boolean;
  /** Into how many shares the parallels around it divide a budget. */
  width: number;
  frame: Frame;
  /** Of the steps finished in this lane. Those before it are in its parents. */
  outputs: Map<string, Output>;
  /** The checks that Trellises have passed on exactly `head`. */
  proven?: { head: Head; checks: readonly string[] };
  /** Digests that are sent once this lane's changes reach the trunk. */
  held: Extract<RunEvent, { type: "memory.queued" }>[];
  parent?: Lane;
}

export const topFrame: Frame = { loops: [], memory: undefined };

export function trunkLane(): Lane {
  return { head: null, trunk: true, width: 1, frame: topFrame, outputs: new Map(), held: [] };
}

export function forkLane(parent: Lane, width = parent.width): Lane {
  return { head: parent.head, trunk: false, width, frame: parent.frame, outputs: new Map(), held: [], parent };
}

/** A task is known by its id and the innermost loop's iteration. The iterations of outer loops join its id. */
export function keyIn({ loops }: Frame, id: string): { id: string; iteration: number } {
  return { id: loops.length > 1 ? `${id}@${loops.slice(0, -1).join(".")}` : id, iteration: loops.at(-1) ?? 0 };
}

export function withinFrame<Value>(lane: Lane, frame: Frame, step: () => Step<Value>): Step<Value> {
  return Effect.suspend(() => {
    const outer = lane.frame;
    lane.frame = frame;
    return Effect.ensuring(
      step(),
      Effect.sync(() => Object.assign(lane, { frame: outer })),
    );
  });
}

/** Takes over a head, and the digests that were waiting for it. */
export function moveHead(run: RunContext, lane: Lane, head: Head, held: Lane["held"] = []): Step<void> {
  return Effect.suspend(() => {
    lane.head = head;
    for (const digest of held) lane.held.push(digest);
    if (!lane.trunk || head === null) return Effect.void;
    const events: RunEvent[] = [{ type: "workspace.advanced", head }, ...lane.held.splice(0)];
    return Effect.asVoid(Effect.promise(() => Promise.all(events.map((event) => run.record(event)))));
  });
}
