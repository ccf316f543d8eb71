import { type Diagnostic, maxDiagnostics, quote } from "./diagnostic.js";
import type { CriticalExecutionPolicy } from "./limits.js";
import type { FailureCode, MeasuredChange, MeasuredFile, Settlement } from "./outcome.js";
import { listPaths, maxPathLength, under } from "./paths.js";
import { problem } from "./program/rules.js";
import type { Assignment, Blocked, Complete } from "./protocol.js";

const hasText = (texts: readonly string[] | undefined): boolean => texts?.some((text) => text.trim() !== "") ?? false;

/** What keeps a well-formed answer from settling its assignment. */
export function* checkAnswer(answer: Complete, assignment: Assignment): Iterable<Diagnostic> {
  const assigned = new Set(assignment.acceptance.map((criterion) => criterion.id));
  const judged = new Set<string>();
  for (const [index, { id, status, evidence }] of answer.acceptance.entries()) {
    const path = `outcome.acceptance[${index}]`;
    if (!assigned.has(id)) {
      yield problem("criterion_unknown", `${path}.id`, `${quote(id)} is not one of your criteria.`, "Remove it.");
    } else if (judged.has(id)) {
      yield problem("criterion_repeated", `${path}.id`, `${quote(id)} is judged twice.`, "Judge it once.");
    } else if (status !== "unknown" && !hasText(evidence)) {
      const fix = "Say what you ran or saw, or use the status unknown.";
      yield problem("evidence_missing", `${path}.evidence`, `${quote(id)} is ${status} without evidence.`, fix);
    }
    judged.add(id);
  }
  for (const id of assigned) {
    if (!judged.has(id))
      yield problem("criterion_missing", "outcome.acceptance", `${quote(id)} is not judged.`, "Add it.");
  }
  yield* checkArtifacts(answer.artifacts?.filter((path) => path.length > maxPathLength) ?? []);
  if (assignment.work !== "review") return;
  if (!answer.verdict) {
    yield problem("verdict_missing", "outcome.verdict", "A review needs a verdict.", "Give pass, fail or mixed.");
  } else if (answer.verdict !== "pass" && !hasText(answer.findings)) {
    yield problem("findings_missing", "outcome.findings", "The review did not pass.", "List what is wrong.");
  }
}

/** `missing` holds those of the answer's artifacts that the caller looked for and did not find. */
export function checkArtifacts(missing: readonly string[]): Diagnostic[] {
  const fix = "List only workspace-relative paths of files that exist and that git does not ignore.";
  return missing
    .slice(0, maxDiagnostics)
    .map((path) => problem("artifact_missing", "outcome.artifacts", `${quote(path)} does not exist.`, fix));
}

/** What a change may touch. */
export interface Grant extends Pick<Assignment, "paths" | "critical"> {
  criticalExecutionPolicy?: CriticalExecutionPolicy;
  /** The caller's. No grant reaches into these. */
  protectedPaths?: readonly string[];
}

/** Which files of a change held secrets, and from where. It never shows a secret's value. */
export function describeSecrets({ secrets = [] }: Pick<MeasuredChange, "secrets">): string | undefined {
  if (secrets.length === 0) return undefined;
  const sources = listPaths([...new Set(secrets.map(({ source }) => source))]);
  const paths = listPaths(secrets.map(({ path }) => path));
  return `It put secret content from ${sources} into ${paths}, which was not saved. Read a secret when the code runs, and use made-up values in examples and tests.`;
}

/** How a measured diff exceeds its grant, or undefined if it does not. */
export function findBreach(
  change: Pick<MeasuredChange, "files" | "nestedRepositories" | "secrets">,
  grant: Grant,
): string | undefined {
  const { files, nestedRepositories = [] } = change;
  const { paths, critical, criticalExecutionPolicy: policy, protectedPaths = [] } = grant;
  const where = (test: (file: MeasuredFile) => unknown): string =>
    listPaths(files.filter(test).map((file) => file.path));
  const isGranted = paths && under(paths);
  const outside = where(({ path }) => isGranted && !isGranted(path));
  // Case is ignored, as some file systems do, and a file or link in place of a protected path's parent replaces it too.
  const guarded = protectedPaths.map((path) => path.normalize().toLowerCase());
  const isGuarded = under(guarded);
  const touches = (path: string): boolean => isGuarded(path) || guarded.some((inner) => inner.startsWith(`${path}/`));
  const forbidden = where(({ path }) => touches(path.normalize().toLowerCase()));
  const limit = critical && policy?.maxChangedLines;
  const lines = files.reduce((sum, file) => sum + file.added + file.removed, 0);
  const binaries = where((file) => limit && file.binary);
  const breaches = [
    describeSecrets(change),
    outside && `It changed ${outside}, outside ${listPaths(paths ?? [])}.`,
    forbidden && `It changed ${forbidden}, which the user has protected.`,
    nestedRepositories.length > 0 &&
      `It edited ${listPaths(nestedRepositories)}: a branch cannot hold the files of a submodule or nested repository, so that needs a run of its own, started in its folder.`,
    limit && lines > limit && `It changed ${lines} lines; the limit is ${limit}.`,
    binaries && `It changed ${binaries}, whose lines cannot be counted.`,
  ];
  return breaches.filter(Boolean).join(" ") || undefined;
}

export function runtimeFailure(code: FailureCode, summary: string): Settlement {
  return { status: "runtime_failed", code, summary };
}

export interface SettleOptions extends Omit<Grant, keyof Assignment> {
  assignment: Assignment;
  /** One that `readReply` accepted. */
  answer: Complete | Blocked;
  /** What the agent itself changed. */
  change?: Omit<MeasuredChange, "merged">;
}

/** Decides an accepted answer's outcome. Only a `complete` `execute` node within its grant has its change merged. */
export function settle({ assignment, answer, change, ...policies }: SettleOptions): Settlement {
  const { tag: _tag, ...words } = answer;
  const executes = assignment.work === "execute";
  const saved = change && { change: { ...change, merged: false } };
  if (answer.tag === "blocked") return { status: "blocked", ...words, ...saved };
  if (executes && answer.acceptance.some((criterion) => criterion.status === "failed")) {
    return { status: "unproven", ...words, ...saved };
  }
  if (!executes || !change) return { status: "complete", ...words, ...saved };
  const breach = findBreach(change, { ...assignment, ...policies });
  if (breach) return { ...words, ...runtimeFailure("policy_violation", `${breach} Nothing was merged.`), ...saved };
  return { status: "complete", ...words, change: { ...change, merged: true } };
}
