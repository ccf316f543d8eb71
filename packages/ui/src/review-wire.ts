// What the server sends for the review of a run.

import type { RunSummary } from "@espalier/trellis-runtime";
import type { Origin } from "./origin.js";
import type { Patch } from "./wire.js";

export interface ShownPatch extends Patch {
  /** The run's folder below the top of its repository. The text names files from the top, and all else from here. */
  folder: string;
  /** The changed files whose paths look like those of tests. */
  tests: string[];
  /** Why the change cannot be shown, or where it was read in place of the run's saved files. */
  notice?: string;
  /** The change cannot be shown. */
  gone?: true;
  /** The run's saved files are gone, so nothing can be done with its change. */
  pruned?: true;
}

/** One of the runs that have grown from the same first run. Only that one has no `origin`. */
export interface Relative extends Pick<RunSummary, "runId" | "status"> {
  origin?: Origin;
}
