// Decides between rivals from the results of each other's tests.

import type { CheckResult, PlannedRun } from "@espalier/proof";

export type Vote = -1 | 0 | 1;

/** A suite votes for code on which all of it passes, and against code on which any of it fails. Otherwise it could not load. */
export function voteOf(suite: readonly PlannedRun[], results: readonly CheckResult[]): Vote {
  const statuses = suite.flatMap(({ index, only }) => {
    const result = results[index];
    if (!only || result?.exitCode === null) return result?.passed ? "passed" : "failed";
    const found = new Map(result?.report?.tests.map(({ name, status }) => [name, status]));
    return only.map(({ name }) => found.get(name));
  });
  if (statuses.includes("failed")) return -1;
  return statuses.length > 0 && statuses.every((status) => status === "passed") ? 1 : 0;
}

export interface Standing {
  /** Whether nothing that was observed rules its change out. */
  mayHold: boolean;
  votes: number;
  /** Whether one of its tests fails without its change. */
  isDemonstrated: boolean;
  changedLines: number;
}

/** The best comes first. A rival without a test would otherwise win each tie, by its smaller diff. */
export function compareStandings(one: Standing, other: Standing): number {
  return (
    Number(other.mayHold) - Number(one.mayHold) ||
    other.votes - one.votes ||
    Number(other.isDemonstrated) - Number(one.isDemonstrated) ||
    one.changedLines - other.changedLines
  );
}
