// What a run's `launch` says about the issue that it came from, and about the pull request that it is meant for.

import type { RunView } from "@espalier/trellis-runtime";
import { z } from "zod";

const originSchema = z.object({
  /** `label` is set if `espalier watch` queued the run. */
  issue: z.object({ number: z.int(), label: z.string().optional() }).optional(),
  /** Set if the run gets a pull request once it has succeeded. */
  pr: z
    .object({
      base: z.string(),
      /** For a run that only proves a commit for the pull request: the run whose change that is. */
      proofOf: z.string().optional(),
      /** For a revision: the ids of the review comments that are its feedback. */
      comments: z.array(z.string()).optional(),
    })
    .optional(),
});
export type Origin = z.output<typeof originSchema>;

export const originOf = ({ launch }: Pick<RunView, "launch">): Origin => originSchema.safeParse(launch).data ?? {};

/** Every run that revises or rechecks the first run of a request shares that run's branch. */
export const pullBranchOf = (firstRunId: string): string => `espalier/pr/${firstRunId}`;
