import type { Lane } from "../engine/lane.js";
import type { TaskKey, TaskResult } from "../journal/events.js";

/** Has the lane carry a digest that waits for its task's change to be merged. */
export function holdDigest(lane: Lane, { id, iteration }: TaskKey, { digest }: Pick<TaskResult, "digest">): void {
  if (digest?.held)
    lane.held.push({ type: "memory.queued", id, iteration, store: digest.store, record: digest.record });
}
