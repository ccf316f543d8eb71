// The runs of an issue are found by their ids: `issue-12-340`, and `issue-12-340-r1` or `issue-12-340-pr1` after it.

import type { Pull } from "../forge/forge.js";
import { pullBranchOf } from "../pull/origin.js";

export const issueRunId = (number: number, labelling: string): string => `issue-${number}-${labelling}`;

/** The issue that a run's id names, and the id of the run that began its work. */
export function partsOf(runId: string): { first: string; number: number } | undefined {
  const [, first, number] = /^(issue-(\d+)-\w+)(?:-(?:r|pr)\d+)?$/.exec(runId) ?? [];
  return first ? { first, number: Number(number) } : undefined;
}

export const firstRunOf = ({ branch }: Pull): string => branch.slice(pullBranchOf("").length);

export const isOfAnIssue = ({ branch }: Pull): boolean => branch.startsWith(pullBranchOf("issue-"));
