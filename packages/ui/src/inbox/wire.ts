// The inbox as the server sends it to the page.

import type { Spend } from "@espalier/trellis-runtime";
import type { Status } from "@espalier/trellis-runtime/projection";

/** In the order in which they are shown. */
export const groups = ["needs", "ready", "running", "queued", "failed", "done"] as const;
export type Group = (typeof groups)[number];

/** `words` say how it stands, such as `paused` or `applied`. */
export interface InboxRow extends Status {
  runId: string;
  group: Group;
  /** The start of its request and, if another row begins alike, the place where the two differ. */
  title: string;
  workflow: string;
  isExperiment: boolean;
  startedAt: number;
  /** The question or the approval that waits for a person. */
  asks?: string;
  /** Why it has stopped, if it asks nothing. */
  why?: string;
  /** When the quota that it waits for returns. */
  resetsAt?: number;
  /** The level of its proof. */
  proof?: Status;
  size?: { files: number; added: number; removed: number };
  spend?: Spend;
}

export interface RunList {
  /** The first few of each group. */
  runs: InboxRow[];
  /** Of all that match, listed or not. */
  total: number;
  counts: Record<Group, number>;
}
