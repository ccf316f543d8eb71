// A recheck proves the same files again, so it is offered only where another option or another try can alter the verdict.

import type { RecheckAction } from "./actions.js";
import type { RunView } from "./projection.js";
import type { OutcomeStep, RunTree } from "./steps.js";

type Terms = Omit<RecheckAction, "type" | "reason">;

/** The options that lift a reason against a proof. Such a reason names its flag. */
const remedies = [
  { flag: "--allow-failing", terms: { allowFailing: true }, effect: "accept the tests that failed before the work" },
  { flag: "--allow-test-changes", terms: { allowTestChanges: true }, effect: "accept the changes to existing tests" },
] as const;

/** A recheck keeps the checks of the earlier launch but not its other options, so those are repeated. */
function recheck({ launch }: RunView, reason: string, added: Terms = {}): RecheckAction {
  const { allowFailing, allowTestChanges, review, require } = Object(launch) as Terms;
  const terms = { ...(allowFailing && { allowFailing }), ...(allowTestChanges && { allowTestChanges }), ...added };
  // Only a review can agree that old failures lie outside the request.
  const unreviewed = review === false && !terms.allowFailing;
  return { type: "recheck", reason, ...terms, ...(unreviewed && { review }), ...(require && { require }) };
}

/** Old failures can be told from new ones only if each failing check reported on all of its tests. */
function reportsAreComplete({ all }: RunTree): boolean {
  const rounds = all.flatMap((step) => (step.type === "check" && step.round?.on === "result" ? step.round : []));
  return rounds.at(-1)?.checks.every(({ passed, report }) => passed || report?.complete) ?? true;
}

function promising(run: RunView, tree: RunTree, { outcome, meta }: OutcomeStep): RecheckAction[] {
  const { status, proof, checks, restsOn } = outcome;
  if (restsOn === "agents_word") return [recheck(run, "prove it with a check of yours", { needsCheck: true })];
  if (!proof || status === "complete") return [];
  if (checks.some(({ exitCode }) => exitCode === null)) return [recheck(run, "run the checks again")];

  const named = remedies.filter(({ flag }) => proof.reasons.some((reason) => reason.includes(flag)));
  const terms: Terms = Object.assign({}, ...named.map((remedy) => remedy.terms));
  if (terms.allowFailing && !reportsAreComplete(tree)) return [];
  const others = proof.reasons.filter((reason) => !named.some(({ flag }) => reason.includes(flag)));
  // The first reason then only says that the work was not finished, or that files changed after their proof.
  const hasPreamble = status !== "unproven" || meta.strategy === "final-checks";
  if (others.length > Number(hasPreamble)) return [];
  if (named.length === 0) return status === "unproven" ? [] : [recheck(run, "prove the change as it stands")];
  const remedy = recheck(run, named.map(({ effect }) => effect).join(", and "), terms);
  const needsReview = meta.strategy === "final-checks" && terms.allowTestChanges;
  return needsReview ? [recheck(run, "have the changes to tests reviewed"), remedy] : [remedy];
}

/** For a run that merged a change, and that a resume would not alter. */
export function recheckActions(run: RunView, tree: RunTree): RecheckAction[] {
  const found = tree.ending ? promising(run, tree, tree.ending) : [];
  const { restsOn, proof } = tree.outcomes[0]?.outcome ?? {};
  // A review of the same diff is reused, so one that failed would fail the recheck too.
  if (found.length > 0 || restsOn !== "checks" || proof?.review?.passed === false) return found;
  return [recheck(run, "prove its change again, with today's checks and config", { secondary: true })];
}
