// A recheck proves the same files again, so it is offered only where another option or another try can alter the verdict.

import type { RunView } from "@espalier/trellis-runtime";
import type { RunTree } from "@espalier/trellis-runtime/projection";
import type { ProofFlags } from "../options.js";

/** The options that lift a reason against a proof. Such a reason names its option. */
const remedies = {
  "--allow-failing": "accept the tests that failed before the work",
  "--allow-test-changes": "accept the changes to existing tests",
};

/** A recheck keeps the checks of the earlier command line but not its other options, so those are repeated. */
function commandFor({ runId, launch }: RunView, added: readonly string[] = []): string {
  const { allowFailing, allowTestChanges, review, require } = Object(launch) as Partial<ProofFlags>;
  const flags = new Set([allowFailing && "--allow-failing", allowTestChanges && "--allow-test-changes", ...added]);
  // Only a review can agree that old failures lie outside the request.
  if (review === false && !flags.has("--allow-failing")) flags.add("--no-review");
  return ["espalier recheck", runId, ...flags, require && "--require demonstrated"].filter(Boolean).join(" ");
}

/** Old failures can be told from new ones only if each failing check reported on all of its tests. */
function reportsAreComplete({ all }: RunTree): boolean {
  const rounds = all.flatMap((step) => (step.type === "check" && step.round?.on === "result" ? step.round : []));
  return rounds.at(-1)?.checks.every(({ passed, report }) => passed || report?.complete) ?? true;
}

/** Commands, each with its purpose, for a run that merged a change and that a resume would not alter. */
export function recheckSteps(run: RunView, tree: RunTree): string[][] {
  if (!tree.ending) return [];
  const { outcome, meta } = tree.ending;
  const { status, proof, checks, restsOn } = outcome;
  if (restsOn === "agents_word") return [[`${commandFor(run)} --check "COMMAND"`, "prove it with a check of yours"]];
  if (!proof || status === "complete") return [];
  if (checks.some(({ exitCode }) => exitCode === null)) return [[commandFor(run), "run the checks again"]];

  const named = Object.entries(remedies).filter(([flag]) => proof.reasons.some((reason) => reason.includes(flag)));
  const flags = named.map(([flag]) => flag);
  if (flags.includes("--allow-failing") && !reportsAreComplete(tree)) return [];
  const others = proof.reasons.filter((reason) => !flags.some((flag) => reason.includes(flag)));
  // The first reason then only says that the work was not finished, or that files changed after their proof.
  const hasPreamble = status !== "unproven" || meta.strategy === "final-checks";
  if (others.length > Number(hasPreamble)) return [];
  if (flags.length === 0) return status === "unproven" ? [] : [[commandFor(run), "prove the change as it stands"]];
  const remedy = [commandFor(run, flags), named.map(([, effect]) => effect).join(", and ")];
  const needsReview = meta.strategy === "final-checks" && flags.includes("--allow-test-changes");
  return needsReview ? [[commandFor(run), "have the changes to tests reviewed"], remedy] : [remedy];
}
