// Runs a project's checks as by hand and then as in a run, and explains what differs.

import { rm } from "node:fs/promises";
import { join, relative } from "node:path";
import type { Check, CheckResult } from "@espalier/proof";
import { makeScratch, openWorkspace, type Workspace } from "@espalier/workspace";
import { runCheckIn } from "../engine/commands.js";
import { Secrets } from "../engine/secrets.js";
import { EspalierError } from "../errors.js";
import type { CheckRound } from "../journal/outputs.js";
import { describeNeed, remedyFor } from "../verify/diagnosis/advice.js";
import { withheldFilesOf } from "../verify/diagnosis/baseline.js";
import { type Cause, causesOf } from "../verify/diagnosis/causes.js";
import { type Difference, differencesBetween } from "../verify/diagnosis/differences.js";
import { hostFactsFor, withSources } from "../verify/diagnosis/host-facts.js";
import { staleHint } from "../verify/rebuild.js";
import { checkRoundOf } from "../view/outputs.js";
import { readRun } from "../view/projection.js";
import { defineWorkflow } from "../workflow/define.js";
import { Prove, Task } from "../workflow/elements.js";
import { type DriveOptions, environmentOf } from "./options.js";
import { newRunId, runWorkflow } from "./run.js";

type CompareOptions = DriveOptions & { cwd: string; checks: readonly Check[] };

export interface ComparedTest extends Omit<Difference, "symptoms"> {
  /** Whole sentences. */
  why: string[];
}

export interface Comparison {
  checks: { command: string; passedByHand: boolean; passedInRun: boolean; tests: ComparedTest[] }[];
  /** The lines that say how to remove the differences. */
  remedy: string[];
}

/** In the checkout, with all the user's variables and rights. */
async function runByHand(options: CompareOptions): Promise<CheckResult[]> {
  const { cwd, checks, interrupt: signal } = options;
  const secrets = new Secrets(options);
  const { timeoutMs } = environmentOf(options);
  const command = { lease: { dir: cwd, root: cwd }, sandbox: false as const, secrets, signal, timeoutMs };
  const results: CheckResult[] = [];
  for (const check of checks) results.push(await runCheckIn(check, { ...command, env: process.env }));
  return results;
}

/** Takes the baseline of a real run that has no work. Its journal is thrown away, so no earlier baseline is reused. */
async function runAsBaseline({
  checks,
  ...options
}: CompareOptions): Promise<{ round: CheckRound; workspace: Workspace; withheldFiles: string[] }> {
  const { openSqliteJournal } = await import("../journal/sqlite/journal.js");
  const [runId, scratch] = [newRunId(), await makeScratch()];
  const journal = await openSqliteJournal({ path: join(scratch, "journal.db") });
  let workspace: Workspace | undefined;
  let withheldFiles: string[] = [];
  const look = async (): Promise<null> => {
    if (workspace) withheldFiles = await withheldFilesOf(workspace);
    return null;
  };
  const workflow = defineWorkflow({ name: "compare" }, () =>
    Prove({ request: "Compare", checks, review: false, allowFailing: true, children: Task({ id: "look", run: look }) }),
  );
  try {
    const { error } = await runWorkflow(workflow, {
      ...{ ...options, runId, journal },
      onEvent() {},
      async openWorkspace(place) {
        workspace = await openWorkspace(place);
        return workspace;
      },
    });
    const [round] = (await readRun(journal, runId)).tasks.flatMap((task) => checkRoundOf(task) ?? []);
    if (round && workspace) return { round, workspace, withheldFiles };
    throw new EspalierError("check_blocked", error?.message ?? "The comparison was interrupted.");
  } finally {
    await workspace?.forget(runId);
    await journal.close();
    await rm(scratch, { recursive: true, force: true });
  }
}

function explain({ byHand, inRun, symptoms }: Difference, causes: readonly Cause[]): string[] {
  if (byHand === inRun) return ["It is skipped by hand too, so the run's limits are not the cause."];
  if (causes.length > 0) return causes.map((cause) => `${cause.line ? "" : "Likely: "}${describeNeed(cause)}`);
  const said = symptoms[0]?.message.trim().slice(0, 300).replace(/\s+/g, " ");
  const guess = "It may be flaky, or depend on files that a run leaves out or that the other side wrote.";
  return [`None of the run's limits shows as the cause. ${guess}`, ...(said ? [`It says: ${said}`] : [])];
}

/** The hand's turn comes first, since a run uses the caches that it fills. No agent is called. */
export async function compareChecks(options: CompareOptions): Promise<Comparison> {
  const byHand = await runByHand(options);
  const { round, workspace, withheldFiles } = await runAsBaseline(options);
  const [{ dir, root }, { sandbox, include }] = [workspace, environmentOf(options)];
  const needs: Cause[] = [];
  const checks: Comparison["checks"] = [];
  for (const [at, manual] of byHand.entries()) {
    const inRun = round.checks[at] as CheckResult;
    const differences = differencesBetween(manual, inRun).map((one) => ({
      ...one,
      symptoms: withSources(one.symptoms, dir),
    }));
    const facts = await hostFactsFor(
      differences.flatMap(({ symptoms }) => symptoms),
      { dir, sandbox, withheldFiles },
    );
    const tests = differences.map((difference) => {
      const { symptoms, ...test } = difference;
      const found = test.inRun === "passed" || test.inRun === test.byHand ? [] : causesOf(symptoms, facts);
      const causes = found.some(({ line }) => line) ? found.filter(({ line }) => line) : found;
      needs.push(...causes);
      return { ...test, why: explain(difference, causes) };
    });
    checks.push({ command: manual.command, passedByHand: manual.passed, passedInRun: inRun.passed, tests });
  }
  const differs = checks.some(({ tests }) => tests.some((test) => test.byHand !== test.inRun));
  const stale = differs && round.outputs?.missing.length ? [staleHint(round.outputs.missing)] : [];
  const remedy = needs.length > 0 ? remedyFor(needs, { sandbox, include, folder: relative(root, dir) }) : stale;
  return { checks, remedy };
}
