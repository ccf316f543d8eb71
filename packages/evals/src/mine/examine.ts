// Turns one commit into a case, or says why it is none. What is cheap to tell comes first.

import { type Check, type CheckRuns, type Evidence, isTestPath, nextObservation, sourceFile } from "@espalier/proof";
import {
  commandOf,
  detectedAs,
  examineChange,
  messageOf,
  type Observed,
  type observeCommit,
  type Secrets,
} from "@espalier/trellis-runtime/internal";
import { type FileChange, type Range, type Workspace, WorkspaceError } from "@espalier/workspace";
import type { CaseInput } from "../cases/read.js";
import { folderOf } from "../git.js";
import { type Commit, readCommit, wereSeenBy } from "./history.js";
import { howItGivesAway, requestIn, saysEnough } from "./request.js";
import { confirmed, type Drop, testsThatShow } from "./verdict.js";

export type Finding = { commit: string; subject: string } & ({ case: CaseInput } | Drop);

type Round = Pick<Parameters<typeof observeCommit>[1], "planned" | "rebuilt" | "baseline">;
type Change = NonNullable<Awaited<ReturnType<typeof examineChange>>>;

export interface Bench {
  workspace: Workspace;
  runId: string;
  secrets: Secrets;
  terms: { checks: readonly Check[]; tests?: readonly string[]; allowFailing?: boolean };
  /** Runs the checks on `range.to`, as a trial that starts from `range.from` would. */
  observe(range: Range, round?: Round): Promise<Observed>;
  /** Called when a commit is worth running the checks for. */
  onChecks(commit: string, subject: string): void;
}

const isProse = (path: string): boolean =>
  /\.(md|rst|adoc)$|(^|\/)(docs?\/|(LICEN[CS]E|AUTHORS|CHANGE(S|LOG)|HISTORY|NEWS)(\.txt)?$)/i.test(path);

/** The observations of a proof of the commit against its parent, and then a second run on each side. */
async function prove({ terms, observe }: Bench, range: Range, change: Change): Promise<ReturnType<typeof confirmed>> {
  const { from } = range;
  const policy = { allowFailing: terms.allowFailing, allowTestChanges: true };
  const checks = terms.checks.map((check): CheckRuns => ({ command: commandOf(check), detected: detectedAs(check) }));
  const evidence: Evidence = { commit: range.to, checks, change, wrote: {} };
  const withNewTests = { from, to: change.newTests ?? from };
  const sides = { baseline: { from, to: from }, result: range, newTests: withNewTests };
  const earlier: Round = {};
  for (let plan = nextObservation(evidence, policy); plan; plan = nextObservation(evidence, policy)) {
    const { observation, runs } = plan;
    const side = observation.replace("Rerun", "") as keyof typeof sides | "originalTests";
    // The commit's author was free to change the tests, so their original form is of no interest.
    if (side === "originalTests") {
      for (const one of checks) one.originalTests = one.result;
      continue;
    }
    // A trial is scored by whole checks, so the parent has to fail those.
    const planned = side === observation ? undefined : runs;
    const observed = await observe(sides[side], { ...earlier, planned });
    for (const [at, one] of checks.entries())
      if (!planned || planned.some(({ index }) => index === at)) one[observation] = observed.checks[at];
    earlier.rebuilt ??= observed.outputs?.rebuilt;
    if (observation === "baseline") earlier.baseline = observed.checks;
    if (observation === "baseline" || observation === "result")
      evidence.wrote = { ...evidence.wrote, [observation]: observed.wrote };
    const setup = observed.checks[checks.length];
    // What follows the first sentence is advice for a run.
    const mismatch = observed.otherDependencies?.replace(/\.\s.*/s, ". The config's setup can install them.");
    const obstacle = setup ? `The setup command fails: ${setup.output.slice(-200)}` : mismatch;
    if (obstacle) return { reason: "checks_fail", detail: obstacle };
  }
  const first = testsThatShow(evidence, policy);
  if ("reason" in first) return first;
  const planned = checks.map(({ result }, index) => {
    const only = result?.report?.tests.filter(({ name }) => first.tests.includes(name));
    return { index, only: only?.length && !first.tests.includes(result?.command ?? "") ? only : undefined };
  });
  const onCommit = (await observe(range, earlier)).checks;
  return confirmed(first, { onCommit, onParent: (await observe(withNewTests, { ...earlier, planned })).checks });
}

async function whyUnfit(
  { workspace }: Bench,
  { from }: Range,
  { change, code, tests }: { change: Change; code: FileChange[]; tests: FileChange[] },
): Promise<Drop | undefined> {
  if (tests.length === 0) return { reason: "no_tests" };
  if (code.length === 0) return { reason: "no_code" };
  if (change.settings.length > 0) return { reason: "settings", detail: change.settings[0]?.path };
  if (change.notSeparated.length > 0) return { reason: "inseparable", detail: change.notSeparated[0] };
  const isKnown = (await wereSeenBy(workspace, from, code)) || (await wereSeenBy(workspace, from, tests));
  return isKnown ? { reason: "seen_before" } : undefined;
}

/** A trial's proof must excuse the old failures that mining did. It does so for a check that counts as detected. */
function checksOfCase({ checks, allowFailing }: Bench["terms"]): readonly Check[] {
  if (!allowFailing) return checks;
  return checks.map((check) => ({
    ...(typeof check === "string" ? { run: check } : check),
    detected: detectedAs(check) ?? "test",
  }));
}

async function caseOf(
  bench: Bench,
  { id, parents: [parent = ""], timeMs }: Commit,
  { prompt, subject }: { prompt: string; subject: string },
): Promise<{ case: CaseInput } | Drop> {
  const { workspace, runId, terms, secrets } = bench;
  const range = { from: parent, to: id };
  for (const revision of [parent, id]) await workspace.snapshot({ runId, revision });
  const change = secrets.remove(await examineChange(bench, range, terms));
  if (!change) return { reason: "no_tests" };
  const files = await workspace.measure(range);
  const among = (sorted: readonly { path: string }[]): FileChange[] =>
    files.filter(({ path }) => sorted.some((file) => file.path === path));
  const code = among(change.code).filter(({ path }) => !isProse(path));
  const unfit = await whyUnfit(bench, range, { change, code, tests: among(change.tests) });
  if (unfit) return unfit;
  bench.onChecks(id, subject);
  const shown = await prove(bench, range, change);
  if ("reason" in shown) return shown;

  const sources = code.map(({ path }) => path).filter((path) => sourceFile.test(path));
  const patch = sources.length > 0 ? await workspace.patch(range, { paths: sources, maxBytes: 2 ** 20 }) : "";
  const givesAway = howItGivesAway(prompt, patch.toString())?.slice(0, 200);
  const lines = code.reduce((sum, { added, removed }) => sum + added + removed, 0);
  const { tests, excused } = shown;
  const folder = folderOf(workspace) || undefined;
  return {
    case: {
      ...{ id: id.slice(0, 10), time: new Date(timeMs).toISOString(), prompt, revision: parent },
      checks: checksOfCase(terms),
      fix: { commit: id, tests, ...(excused.length > 0 && { excused }), globs: terms.tests?.slice(), folder },
      meta: { files: code.length, lines, ...(givesAway && { givesAway }) },
    },
  };
}

export async function examine(bench: Bench, commit: Commit): Promise<Finding> {
  const { message, paths } = await readCommit(bench.workspace, commit.id);
  const prompt = bench.secrets.remove(requestIn(message));
  const named = { commit: commit.id, subject: prompt.split("\n", 1)[0]?.slice(0, 200) ?? "" };
  // Rust keeps tests in its source files.
  const mayBeTest = (path: string): boolean => path.endsWith(".rs") || isTestPath(path, bench.terms.tests);
  if (commit.parents.length !== 1) return { ...named, reason: commit.parents.length > 1 ? "merge" : "no_parent" };
  if (!paths.some(mayBeTest)) return { ...named, reason: "no_tests" };
  if (!saysEnough(prompt)) return { ...named, reason: "no_request" };
  try {
    return { ...named, ...(await caseOf(bench, commit, { prompt, ...named })) };
  } catch (error) {
    // A partial clone lacks old files. Any other error is the machine's, and says nothing of the commit.
    if (!(error instanceof WorkspaceError) || error.code !== "unsupported_repository") throw error;
    return { ...named, reason: "unusable", detail: messageOf(error) };
  }
}
