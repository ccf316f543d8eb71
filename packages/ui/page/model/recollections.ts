import type { Recollection } from "@espalier/memory-core";
import type { StoredEvent, TaskView } from "@espalier/trellis-runtime";
import { keyOf } from "@espalier/trellis-runtime/projection";

export interface Recalled extends Omit<Recollection, "tokens"> {
  task: TaskView;
  /** The agent asked for it with the `recall` tool. Otherwise it stood before the prompt. */
  byTool: boolean;
}

/** All that these tasks got from memory, and all that went wrong in getting it. */
export function recalledBy(tasks: readonly TaskView[], events: readonly StoredEvent[]): Recalled[] {
  const asked = events.filter((event) => event.type === "memory.recalled");
  return tasks
    .flatMap((task) => [
      ...(task.recalled ? [{ ...task.recalled, task, byTool: false }] : []),
      ...asked
        .filter((event) => keyOf(event) === keyOf(task))
        .map(({ block, memories = [] }) => ({ block, memories, primers: [], problems: [], task, byTool: true })),
    ])
    .filter(({ block, problems }) => block !== "" || problems.length > 0);
}
