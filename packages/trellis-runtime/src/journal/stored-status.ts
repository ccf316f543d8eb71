import type { RunEvent, RunStatus } from "./events.js";

/** What a journal keeps on a run's row. `queued` holds for as long as the run is in the queue, also while it works. */
export type StoredStatus = RunStatus | "queued";

/** A run that is interrupted stays in the queue, so that the queue goes on with it. Any other end takes it out. */
export function statusAfter(status: StoredStatus, event: RunEvent): StoredStatus {
  if (event.type === "run.queued") return "queued";
  const next = event.type === "run.ended" ? event.status : event.type === "run.resumed" ? "running" : status;
  return status === "queued" && (next === "running" || next === "interrupted") ? status : next;
}

export const changesStatus = ({ type }: RunEvent): boolean =>
  type === "run.queued" || type === "run.resumed" || type === "run.ended";

/** A subquery for the `seq` of the latest end of the stopped run `number`. What follows an end holds no JSON of a user's. */
export const selectLastEnd = (table: string): string =>
  `SELECT seq FROM ${table} WHERE run = number AND body LIKE '%"type":"run.ended"%' ORDER BY seq DESC LIMIT 1`;
