// What a worker decides about a run that it has just taken, from the run's events since its job was made.

import type { RunEvent } from "@espalier/trellis-runtime";
import type { Instructions, JobData } from "./queue.js";

const maxDeliveries = 100;
const maxOwnersWithoutProgress = 5;

/** A run that kills whoever runs it must not go round the workers for ever, paying for a call each time. */
export function whyGiveUp(since: readonly RunEvent[], delivery: number): string | undefined {
  const lastProgress = since.findLastIndex(({ type }) => type === "task.finished" || type === "run.ended");
  const lost = since.slice(lastProgress + 1).filter(({ type }) => type === "run.resumed").length;
  if (lost >= maxOwnersWithoutProgress) return `${lost} workers in a row lost this run before any task finished.`;
  return delivery > maxDeliveries
    ? `Workers have taken this run ${maxDeliveries} times, and none ended it.`
    : undefined;
}

/** The person spoke of what they had seen. A later crash leaves other effects unknown, so the words count once. */
export function instructionsFor(job: JobData, since: readonly RunEvent[]): Instructions {
  const { acceptChanges, unknownEffects, budget } = job;
  return since.some(({ type }) => type === "run.resumed") ? {} : { acceptChanges, unknownEffects, budget };
}
