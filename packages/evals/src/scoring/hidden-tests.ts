// The built-in score of a case that has a fix: the trial's code, under the tests of that commit.

import { type CheckResult, entriesOf } from "@espalier/proof";
import { examineChange } from "@espalier/trellis-runtime/internal";
import type { Range, Workspace } from "@espalier/workspace";
import type { Case, Fix } from "../cases/read.js";
import { hashOf, refusal } from "../common.js";
import { observerAt } from "../observer.js";
import { openProject, type ScoringOptions, secretsOf } from "./score.js";
import { maxDetailLength, type Scorer, type ScorerContext, type ScorerResult } from "./scorer.js";

export const hiddenTestsName = "hidden tests";

type FixedCase = Case & { fix: Fix };
type Place = { workspace: Workspace; runId: string };

/** The names of the fix's tests that did not pass, and of all else that failed or ended early without an excuse. */
export function missesIn(results: readonly CheckResult[], { tests, excused }: Omit<Fix, "commit">): string[] {
  const entries = results.flatMap((result) => [...entriesOf(result).values()]);
  const named = (wanted: string): string[] => entries.flatMap(({ name, status }) => (status === wanted ? name : []));
  const [passed, mayFail] = [new Set(named("passed")), new Set(excused)];
  const others = [...named("failed"), ...results.flatMap(({ report }) => report?.endedEarly ?? [])];
  return [...new Set([...tests.filter((name) => !passed.has(name)), ...others.filter((name) => !mayFail.has(name))])];
}

/** The result, with the tests of the fix in place of its own, and with the checks' scripts and settings as they were. */
async function underTestsOfFix(place: Place, { from, to }: Range, { checks, fix }: FixedCase): Promise<string> {
  const terms = { checks, tests: fix.globs };
  // The base says what is test code, so that nothing which the trial wrote can keep a test from being replaced.
  const { originalTests = to, settings = [] } = (await examineChange(place, { from, to }, terms)) ?? {};
  const files = Object.fromEntries(settings.map(({ path }) => [path, { asIn: from }]));
  const label = { runId: place.runId, message: "The new code with the original settings" };
  const code =
    settings.length > 0 ? await place.workspace.rewrite({ commit: originalTests, files, ...label }) : originalTests;
  return (await examineChange(place, { from: code, to: fix.commit }, terms))?.newTests ?? code;
}

/** A workspace with the run's commits, which sends nothing to a remote. */
async function openLocally(options: ScoringOptions, { run }: ScorerContext): Promise<Workspace> {
  const workspace = await openProject(options, run);
  if (!run.detached) return workspace;
  await workspace.close();
  return openProject({ ...options, cwd: workspace.dir });
}

/** `onFix` remembers what the fix itself misses on this machine, by case. */
async function scoreTrial(
  context: ScorerContext,
  { place, options, onFix }: { place: Place; options: ScoringOptions; onFix: Map<string, string[]> },
): Promise<ScorerResult> {
  const { run, signal, processTag } = context;
  const { workspace, runId } = place;
  const one = context.case as FixedCase;
  const { fix, checks } = one;
  const { commit: from } = await workspace.snapshot({ runId, revision: run.revision });
  await workspace.snapshot({ runId, revision: fix.commit });
  const observe = observerAt({ ...place, signal, processTag, secrets: secretsOf(run, options) }, options);
  const missesOn = async (to: string): Promise<string[]> =>
    missesIn((await observe({ from, to }, { terms: { checks, tests: fix.globs } })).checks, fix);

  const commit = await underTestsOfFix(place, { from, to: run.head ?? from }, one);
  let misses = await missesOn(commit);
  if (misses.length === 0) return true;
  const anyway = onFix.get(one.id) ?? (await missesOn(fix.commit));
  const isRequired = (name: string): boolean => fix.tests.includes(name);
  if (anyway.some(isRequired))
    throw new Error(`The real fix fails its own tests here: ${anyway[0]}. Mend the set-up, or mine the cases again.`);
  onFix.set(one.id, anyway);
  misses = misses.filter((name) => !anyway.includes(name));
  // As in a proof, an older test that newly fails runs once more.
  if (misses.length > 0 && !misses.some(isRequired)) {
    const again = await missesOn(commit);
    misses = misses.filter((name) => again.includes(name));
  }
  const lines = misses.map((name) => `Failed: ${name}`);
  return misses.length === 0 || { score: false, detail: lines.join("\n").slice(0, maxDetailLength) };
}

/** The experiment's own scorers, after the built-in one if a case has a fix. */
export function scorersFor(
  options: ScoringOptions & { experiment: { scorers?: readonly Scorer[] } },
  cases: readonly Case[],
): Scorer[] {
  const { scorers = [] } = options.experiment;
  if (!cases.some(({ fix }) => fix)) return [...scorers];
  if (scorers.some(({ name }) => name === hiddenTestsName))
    throw refusal(`A case with a fix has the built-in score "${hiddenTestsName}". Rename your scorer of that name.`);
  const onFix = new Map<string, string[]>();
  const builtIn: Scorer = {
    name: hiddenTestsName,
    passAt: 1,
    // Each run of the checks has the usual timeout, so that code which never ends fails and is not left without a score.
    timeoutMs: 2 ** 31 - 1,
    version: hashOf(cases.map(({ fix }) => fix)),
    serves: ({ fix }) => fix !== undefined,
    async score(context) {
      const place = { workspace: await openLocally(options, context), runId: `_scoring-${hashOf(context.run.runId)}` };
      try {
        return await scoreTrial(context, { place, options, onFix });
      } finally {
        await place.workspace.forget(place.runId);
        await place.workspace.close();
      }
    },
  };
  return [builtIn, ...scorers];
}
