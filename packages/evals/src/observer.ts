// Runs a project's checks on a commit, outside any run: for mining, for the trial of a seal, and for hidden tests.

import { type Observed, observeCommit, sandboxSetting } from "@espalier/trellis-runtime/internal";
import type { Range } from "@espalier/workspace";
import { defaultTimeoutMs, type ScoringOptions } from "./scoring/score.js";

type Site = Omit<Parameters<typeof observeCommit>[0], "range" | "setup" | "sandbox">;
type Round = Parameters<typeof observeCommit>[1];

/** Runs the checks on `range.to`, as a trial that starts from `range.from` would. */
export type Observer = (range: Range, round: Pick<Round, "terms"> & Partial<Round>) => Promise<Observed>;

/** With the project's set-up, sandbox and time limit. A round may bring a limit of its own. */
export function observerAt(
  site: Site,
  { setup, sandbox, timeoutMs = defaultTimeoutMs }: Pick<ScoringOptions, "setup" | "sandbox" | "timeoutMs">,
): Observer {
  return (range, round) =>
    observeCommit({ ...site, setup, sandbox: sandboxSetting(sandbox), range }, { timeoutMs, ...round });
}
