// The workflow of `espalier run`, and a new run of it that starts from an earlier run's result.

import type { MemoryPolicy } from "@espalier/memory-core";
import type { Check } from "@espalier/proof";
import { checkEntry, type Entry, shorten } from "@espalier/trellis-ir";
import { z } from "zod";
import { EspalierError } from "../errors.js";
import { bareGoal, feedbackHeading } from "../feedback.js";
import type { SolveOutcome } from "../journal/outputs.js";
import { parseOrRefuse } from "../parse.js";
import { textSchema } from "../schemas.js";
import { ladderSchema, rivalsSchema, type SolveProps } from "../strategies/solve/settings.js";
import type { Previous } from "../strategies/solve/solve.js";
import { checksSchema, proofOptionsShape, termsOf } from "../verify/terms.js";
import { type RunReport, readRun } from "../view/projection.js";
import { treeOf } from "../view/tree.js";
import { defineWorkflow, type Workflow } from "../workflow/define.js";
import { checksOf, type Placed, placeChange, recordOf } from "./earlier-run.js";
import { type DriveOptions, defaultConcurrency, type RunOptions, type RunResult, runOptionsSchema } from "./options.js";
import { workspaceOptionsOf } from "./place.js";
import type { RecheckTerms } from "./recheck.js";
import { newRunId, type RunPlan, startRun } from "./run.js";
import { type Store, withStore } from "./store.js";

/** What the project decides about a Solve. Without `checks`, those of the input are used. */
export interface SolveTerms
  extends Omit<RecheckTerms, "agents">,
    Pick<SolveProps, "agents" | "approvePlans" | "criticalExecutionPolicy"> {
  memory?: MemoryPolicy | false;
}

export const solveInput = z.strictObject({
  prompt: textSchema,
  ladder: ladderSchema,
  rivals: rivalsSchema,
  /** Those that were detected, or that the earlier run had. */
  checks: checksSchema.default([]),
  /** For a revision: the id of the earlier run, and its result. */
  of: z.string().optional(),
  previous: z.custom<Previous>().optional(),
});

/** Every rival gets a slot of its own. */
export const concurrencyFor = (rivals = 1): number => Math.max(defaultConcurrency, rivals);

/** The workflow of `espalier run` and of a revision, with which one that has stopped can be resumed. */
export function solveWorkflow(terms: SolveTerms): Workflow<typeof solveInput> {
  const { agents, reviewer, approvePlans, criticalExecutionPolicy, memory = false } = terms;
  return defineWorkflow({ name: "solve", input: solveInput, view: "trellis" }, ({ input }) => {
    const { prompt, ladder, rivals, previous } = input;
    const given = { agents, reviewer, approvePlans, criticalExecutionPolicy, prompt, ladder, rivals };
    const props = { ...termsOf(terms), ...given, checks: checksOf(terms, input) };
    return { kind: "memory", policy: memory, children: { kind: "solve", props, previous } };
  });
}

export interface ReviseOptions
  extends DriveOptions,
    SolveTerms,
    Pick<SolveProps, "ladder" | "rivals">,
    Pick<RunOptions, "runId" | "launch"> {
  /** What should be different, in the user's own words. */
  feedback: string;
}

const optionsSchema = runOptionsSchema.omit({ input: true, maxConcurrency: true, revision: true }).extend({
  ...proofOptionsShape,
  moreChecks: checksSchema.optional(),
  feedback: textSchema,
  // The Solve checks these.
  ...Object.fromEntries(
    ["agents", "reviewer", "approvePlans", "criticalExecutionPolicy", "memory", "ladder", "rivals"].map((name) => [
      name,
      z.unknown().optional(),
    ]),
  ),
});

/** Those of the terms, or else those of the earlier run. */
export const checksOfRevision = (report: RunReport, terms: Pick<SolveTerms, "checks" | "moreChecks">): Check[] =>
  checksOf(terms, recordOf(report));

function reportOf(report: RunReport): Entry[] {
  const { status, head, error } = report.run;
  const { summary, needs, reasons = [], proof, checks = [] } = treeOf(report).outcomes[0]?.outcome ?? {};
  const files = head ? "Its result is in your files: build on it" : "It changed no file";
  const findings = proof?.review?.findings.map((finding) => `finding: ${finding}`) ?? [];
  const details = [summary ?? error?.message, needs && `needs: ${needs}`, ...reasons, ...findings];
  return [
    {
      head: `The earlier run, which the feedback is about, ended as ${status}. ${files}`,
      details: details.flatMap((text) => text || []),
    },
    ...checks.filter(({ passed }) => !passed).map((check) => checkEntry(check, "on its result")),
  ];
}

/** With `from`, the revision starts from that commit and not from the run's own result. */
export async function planRevision(of: string, options: ReviseOptions & Store, from?: Placed): Promise<RunPlan> {
  parseOrRefuse(optionsSchema, options, { what: "The call of reviseRun", code: "invalid_options" });
  const { runId = newRunId(), feedback, ladder, rivals } = options;
  const refuse = (problem: string): EspalierError => new EspalierError("invalid_options", `Run ${of} ${problem}`);
  const report = await readRun(options.journal, of);
  const { run } = report;
  if (run.status === "running") throw refuse("is still running. Wait for it, or cancel it.");
  const { prompt: request, checks, editors } = recordOf(report);
  if (!request) throw refuse("has no request on record, so there is nothing to revise. Start a new run.");
  if (checksOfRevision(report, options).length === 0)
    throw refuse("had no check, and none is given now. Give one with --check (checks).");
  const prompt = `${request}\n\n${feedbackHeading}\n${feedback}`;
  const { snapshot: start, head } = run;
  const placed =
    from ??
    (start && head ? await placeChange({ ...run, snapshot: start, head }, { ...options, runId, request }) : undefined);
  const previous: Previous = {
    commit: placed?.commit,
    editors,
    report: reportOf(report),
    feedback: { goal: shorten(bareGoal(request), 400), feedback },
  };
  const { cwd, origin } = workspaceOptionsOf(run, options);
  return {
    workflow: solveWorkflow(options) as Workflow,
    options: {
      ...{ ...options, runId, cwd },
      input: { prompt, ladder, rivals, checks, of, previous },
      maxConcurrency: concurrencyFor(rivals),
      revision: from?.snapshot.commit ?? (run.workflow === "recheck" ? undefined : run.revision),
    },
    ...(placed && { snapshot: placed.snapshot, commits: [placed.commit], origin }),
  };
}

/**
 * Starts a new run from the result of an earlier one, with its request, its report and the feedback. The new run keeps the
 * earlier one's base, so its commit, its review and its original tests are about the two changes together.
 */
export async function reviseRun(of: string, options: ReviseOptions): Promise<RunResult<SolveOutcome>> {
  const result = withStore(options, async (store) => startRun(await planRevision(of, { ...options, ...store })));
  return result as Promise<RunResult<SolveOutcome>>;
}
