// One run of the checks on one commit.

import { type Check, type CheckResult, isSnapshotPath, isTestPath, type PlannedRun } from "@espalier/proof";
import { awakeMs, type Lease, viewOf } from "@espalier/workspace";
import type { AttemptScope } from "../engine/attempt-scope.js";
import { runCheckIn, runScript, runSetup } from "../engine/commands.js";
import type { RunContext, Setup } from "../engine/context.js";
import { commandOfSetup, type WorktreeOptions, whyOtherDependencies } from "../engine/dependencies.js";
import { EspalierError } from "../errors.js";
import type { CheckRound } from "../journal/outputs.js";
import { buildCommands, buildFilesAt, mayNeed, missingOutputs } from "./rebuild.js";
import { commandOf, detectedAs, isOptional, type Terms } from "./terms.js";

export type Observed = Pick<CheckRound, "checks" | "wrote" | "outputs" | "otherDependencies" | "reused" | "durationMs">;

/** What to run. Without a plan, all the checks run whole. */
export interface Round {
  terms: Terms;
  planned?: readonly PlannedRun[];
  timeoutMs: number;
  /** The builds that an earlier round needed. */
  rebuilt?: string[];
  baseline?: CheckResult[];
}

/** A worktree in which the caller's `setup`, if there is one, has had its turn. */
interface Site extends WorktreeOptions {
  lease: Lease;
  runId: string;
  setup?: Setup;
  setupResult?: CheckResult;
  progress?(text: string): void;
}

/** The snapshots that the checks left in the worktree, and the tracked files that they changed. */
async function findWritten({ lease, runId }: Site, { tests }: Terms): Promise<CheckRound["wrote"]> {
  const change = await lease.capture({ runId, message: "What the checks wrote", local: true });
  return (change?.files ?? []).flatMap(({ path, status, blob }) => {
    const kind = isSnapshotPath(path) ? "snapshot" : isTestPath(path, tests) ? "test" : "code";
    return kind === "snapshot" || status !== "added" ? { path, status, blob, kind } : [];
  });
}

/** Runs the checks in the task's worktree. */
export async function observe(run: RunContext, scope: AttemptScope, round: Round): Promise<Observed> {
  const { runId, sandbox, secrets, setup, started } = run;
  await run.preflight.commands((event) => run.record(event));
  const lease = await scope.lease({ confined: true });
  await run.preflight.checks(round.terms.checks.map(commandOf), lease.dir);
  const site = {
    ...{ lease, runId, sandbox, secrets, setup },
    workspace: await run.files.workspace(),
    range: await scope.sinceSnapshot(),
    signal: scope.signal,
    processTag: started.processTag,
    setupResult: scope.setup,
    progress: (text: string) => scope.progress(text),
  };
  return observeAt(site, round);
}

/** Runs the checks on the commit `range.to` as a run from `range.from` would, with no run and no journal. */
export async function observeCommit(place: Omit<Site, "lease" | "setupResult">, round: Round): Promise<Observed> {
  const lease = await place.workspace.lease(place.range.to, { confined: true });
  try {
    const site = { ...place, lease, timeoutMs: round.timeoutMs };
    const observed = await observeAt(
      { ...site, setupResult: place.setup ? await runSetup(place.setup, site) : undefined },
      round,
    );
    place.signal?.throwIfAborted();
    return observed;
  } finally {
    await lease.release();
  }
}

/**
 * Runs the checks in order, as far as the last planned one: a check may need what those before it have built. A `setup`
 * that failed counts as one more check.
 *
 * Unless an earlier round has `rebuilt` anything, whole checks that fail or skip tests for want of a stale output run
 * once more, after the project's build.
 */
async function observeAt(site: Site, { terms, planned, timeoutMs, rebuilt, baseline }: Round): Promise<Observed> {
  const { lease, setup, setupResult } = site;
  const options = { ...site, timeoutMs };
  const last = planned?.at(-1)?.index ?? terms.checks.length - 1;
  const wanted = terms.checks.slice(0, last + 1);
  const runChecks = async (builds: readonly string[] = []): Promise<CheckResult[]> => {
    const script = builds.join(" && ");
    if (script) site.progress?.(script);
    const built = script ? await runScript(options, { script }) : undefined;
    if (built && built.exitCode !== 0) {
      const output = `The build that this check needs failed: ${script}\n${built.output}`;
      return wanted.map((check) => ({ command: commandOf(check), passed: false, exitCode: built.exitCode, output }));
    }
    const results: CheckResult[] = [];
    for (const [index, check] of wanted.entries()) {
      site.signal?.throwIfAborted();
      site.progress?.(commandOf(check));
      results.push(await runCheckIn(check, { ...options, only: planned?.find((one) => one.index === index)?.only }));
    }
    return results;
  };

  const startedAt = awakeMs();
  let builds = lease.stale.length > 0 ? rebuilt : undefined;
  let checks = await runChecks(builds);
  if (!builds && !planned && mayNeed(missingOutputs(lease), checks, baseline)) {
    const found = buildCommands(missingOutputs(lease), buildFilesAt(lease.dir, (await viewOf(lease.dir, {})).dir));
    if (found.length > 0) [builds, checks] = [found, await runChecks(found)];
  }
  const durationMs = Math.round(awakeMs() - startedAt);
  const missing = missingOutputs(lease).slice(0, 50);
  const outputs = builds || missing.length > 0 ? { missing, rebuilt: builds } : undefined;
  const failedSetup = setupResult?.passed === false ? [setupResult] : [];
  const observed = { checks: [...checks, ...failedSetup], durationMs, outputs };
  if (planned) return observed;
  const wrote = await findWritten(site, terms);
  const otherDependencies = await whyOtherDependencies(
    { results: checks, setup: setup && commandOfSetup(setup) },
    options,
  );
  return { ...observed, wrote, otherDependencies };
}

/**
 * The timeout where code and tests are mixed. A test of a fix for a hang never ends on the base code, and should not
 * cost the run's whole timeout.
 */
export function mixedTimeout(timeoutMs: number, result: Observed | undefined): number {
  return Math.min(timeoutMs, Math.max(60_000, 5 * (result?.durationMs ?? timeoutMs)));
}

/** A program on the PATH, or an installed one. A script of the project may be missing because the work is to write it. */
const MISSING_PROGRAM =
  /: ((?:\/|(?:\.\/)?(?:\.?venv|node_modules)\/)[\w./+-]+|[\w.+-]+): (?:(?:command )?not found|No such file)/;

/** No edit can mend the setup command or a check's `report`, or supply a program that is not installed, so the run would only burn money. */
export function requireUsable(results: readonly CheckResult[], checks: readonly Check[]): void {
  const setup = results[checks.length];
  if (setup) {
    const message = `The setup command fails before any work. Mend it in the config.\n${setup.output.slice(-2000)}`;
    throw new EspalierError("invalid_options", message);
  }
  for (const [index, { command, passed, exitCode, output, report }] of results.entries()) {
    const check = checks[index];
    if (isOptional(check)) continue;
    const unread =
      passed && typeof check === "object" && check.report && report?.tests.length === 0 && report.notLoaded[0];
    if (unread) {
      const message = `The check ${JSON.stringify(command)} passes, but its report cannot be read. Correct its "report". ${unread.message}`;
      throw new EspalierError("invalid_options", message);
    }
    const program = exitCode === 127 && MISSING_PROGRAM.exec(output)?.[1];
    if (!program || !command.split(/[\s;&|()]+/).includes(program)) continue;
    const message = `The check ${JSON.stringify(command)} cannot run: there is no program "${program}"${program.includes("/") ? "" : " on the PATH"}. Correct the check, or install the program.`;
    throw new EspalierError("check_not_found", message);
  }
}

/** What the user should know of a baseline before any money is spent. */
export function noticeOn(baseline: readonly CheckResult[], { allowFailing, checks }: Terms): string | undefined {
  const notices = baseline.flatMap(({ command, passed, report }, index) => {
    const check = JSON.stringify(command);
    if (passed) return [];
    if (isOptional(checks[index])) return `${check} fails before the work, so it does not count.`;
    if (!allowFailing && !detectedAs(checks[index]))
      return `${check} fails before the work, and must pass after it. If its failures lie outside the request, use --allow-failing.`;
    return report?.complete
      ? []
      : `${check} fails before the work and does not report on all of its tests, so it must pass${allowFailing ? " in spite of --allow-failing" : " after it"}.`;
  });
  return notices.join(" ") || undefined;
}
