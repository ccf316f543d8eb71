// The finished tasks that a dry replay of today's workflow did not take, and why.

import type { DryReplay } from "../engine/context.js";
import { type Finished, type History, nameOf } from "../engine/history.js";
import { keyOf } from "../journal/events.js";
import type { CheckRound } from "../journal/outputs.js";

/** Runs of the checks that release 0.1 stored and that no walk takes any more. Nothing rests on them. */
function isRetired({ id, output }: { id: string; output?: unknown }): boolean {
  const { on, files } = Object(output) as Partial<CheckRound>;
  return (on === "original_tests" && !files) || (id.startsWith("checks of ") && Array.isArray(output));
}

export function lostTasks({ finished }: History, { kept }: DryReplay): Finished[] {
  return [...finished.values()].filter((task) => !kept.has(keyOf(task)) && !isRetired(task));
}

/** A sentence for each changed task. Where none explains the losses, there is one for each of those instead. */
export function changesBehind(lost: readonly Finished[], { changedTasks, redoes }: DryReplay): string[] {
  if (changedTasks.length > 0 || redoes) return changedTasks;
  return lost.map((task) => `task ${nameOf(task)} has finished, but is now gone or comes after a new one`);
}
