// Gathers the evidence about one base and its latest result. Each run of the checks is a task.

import {
  type CheckRuns,
  type Evidence,
  nextObservation,
  type Observation,
  type Plan,
  type Policy,
} from "@espalier/proof";
import * as Effect from "effect/Effect";
import type { AttemptScope } from "../engine/attempt-scope.js";
import type { RunContext } from "../engine/context.js";
import type { Head } from "../engine/files.js";
import type { Step } from "../engine/step.js";
import { runStep, type StepSpec } from "../engine/task.js";
import { hashOf } from "../hash.js";
import type { CheckRound } from "../journal/outputs.js";
import { examineChange } from "./change.js";
import { diagnoseBaseline } from "./diagnosis/baseline.js";
import { keepIfPassed, readKnownBaseline } from "./known-baselines.js";
import { mixedTimeout, noticeOn, type Observed, observe, requireUsable } from "./observe.js";
import { mayNeed, staleHint } from "./rebuild.js";
import { commandOf, detectedAs, type Terms } from "./terms.js";

/** Describes the task that takes one step of a proof. */
export type DescribeStep = (step: string) => StepSpec["descriptor"];

export interface ObservationOptions {
  base: Head;
  terms: Terms;
  /** Whole runs of checks that this run has made, by checks and files. Share it only between steps in one sequence. */
  known?: Map<string, Observed>;
  /** The baseline, if an earlier step has taken it. */
  baseline?: CheckRound;
  /** Take no baseline from an earlier run. */
  afresh?: boolean;
}

type Side = Exclude<CheckRound["on"], "rival_tests">;

const steps: Record<Observation, { on: Side; rerun?: boolean; step: string }> = {
  baseline: { on: "baseline", step: "baseline-check" },
  baselineRerun: { on: "baseline", rerun: true, step: "baseline-recheck" },
  result: { on: "result", step: "result-check" },
  resultRerun: { on: "result", rerun: true, step: "result-recheck" },
  originalTests: { on: "original_tests", step: "original-tests-check" },
  newTests: { on: "new_tests", step: "new-tests-check" },
  newTestsRerun: { on: "new_tests", rerun: true, step: "new-tests-recheck" },
};

/** A reused round takes no worktree, so only its output tells a resume which files it was about. */
const commitOf = (round: unknown): string | undefined => (round as CheckRound).files?.commit;

export class Observations {
  /** The commit that is being judged. */
  head: Head;
  readonly known: Map<string, Observed>;
  private baseline: CheckRound | undefined;
  private result: CheckRound | undefined;
  private checks: CheckRuns[];

  constructor(
    private readonly run: RunContext,
    private readonly options: ObservationOptions,
  ) {
    this.head = options.base;
    this.known = options.known ?? new Map();
    this.baseline = options.baseline;
    this.checks = options.terms.checks.map((check, at) => ({
      command: commandOf(check),
      detected: detectedAs(check),
      baseline: options.baseline?.checks[at],
    }));
  }

  /** Lets other observations of the same base start from what these have seen. */
  get shared(): Pick<ObservationOptions, "baseline" | "known"> {
    return { baseline: this.baseline, known: this.known };
  }

  /** The builds that the checks have needed, to make stale outputs again. */
  get rebuilt(): string[] | undefined {
    return this.result?.outputs?.rebuilt ?? this.baseline?.outputs?.rebuilt;
  }

  /** For a run that mixes the result's code or tests with others. */
  get mixedTimeoutMs(): number {
    return mixedTimeout(this.run.timeoutMs, this.result);
  }

  get change(): CheckRound["change"] {
    return this.result?.change;
  }

  /** Of the files that are being judged. Undefined until the checks have run on them. */
  get tree(): string | undefined {
    return (this.result ?? this.baseline)?.files?.tree;
  }

  evidence(): Evidence {
    const { head, baseline, result, change } = this;
    const missing = result?.outputs?.missing ?? [];
    const setup = result?.checks[this.checks.length];
    return {
      commit: head ?? this.run.files.start ?? null,
      checks:
        head === this.options.base ? this.checks.map((runs) => ({ ...runs, result: runs.baseline })) : this.checks,
      change,
      wrote: { baseline: baseline?.wrote, result: result?.wrote },
      hints: result && mayNeed(missing, result.checks, baseline?.checks) ? [staleHint(missing)] : [],
      reasons: setup
        ? [`The setup command fails on the result: ${setup.output.slice(-400)}`]
        : [(result ?? (head === this.options.base ? baseline : undefined))?.otherDependencies ?? []].flat(),
    };
  }

  /** Runs the checks before any spending, and refuses a run in which they could never pass. */
  takeBaseline(descriptor: StepSpec["descriptor"]): Step<void> {
    const { base, terms } = this.options;
    return this.take("baseline", { descriptor, inputs: { checks: terms.checks } }, async (round) => {
      // On a later commit an agent wrote what fails, and its words must not talk the user into a wider sandbox.
      const suspicion = base === null ? await diagnoseBaseline(this.run, round.checks, terms) : undefined;
      requireUsable(round.checks, terms.checks);
      return { ...round, notice: [noticeOn(round.checks, terms), suspicion].filter(Boolean).join(" ") || undefined };
    });
  }

  /** Turns to a new result, and runs the checks on it. */
  takeResult(head: Head, descriptor: StepSpec["descriptor"]): Step<void> {
    return Effect.suspend(() => {
      this.turnTo(head);
      return this.take("result", { descriptor });
    });
  }

  /** Whether a round that is in use came from a release that read no single tests. */
  get hasOldRounds(): boolean {
    return [this.baseline, this.result].some((round) => round && !round.files);
  }

  /** Takes the observations that the verdict on `head` still needs, as long as `wanted` holds for them. */
  complete(
    head: Head,
    {
      describe,
      policy,
      reasons = [],
      wanted,
    }: { describe: DescribeStep; policy: Policy; reasons?: string[]; wanted?: Observation[] },
  ): Step<void> {
    return Effect.gen({ self: this }, function* () {
      if (head !== this.head || (this.result && !this.result.files)) this.turnTo(head);
      if (this.baseline && !this.baseline.files)
        this.checks = this.checks.map((runs) => ({ ...runs, baseline: undefined }));
      for (;;) {
        const evidence = this.evidence();
        const plan = nextObservation({ ...evidence, reasons: [...reasons, ...(evidence.reasons ?? [])] }, policy);
        if (!plan || (wanted && !wanted.includes(plan.observation))) return;
        const isWhole = plan.observation === "baseline" || plan.observation === "result";
        const descriptor = describe(steps[plan.observation].step);
        yield* this.take(plan.observation, { descriptor, planned: isWhole ? undefined : plan.runs });
      }
    });
  }

  private turnTo(head: Head): void {
    this.head = head;
    this.result = undefined;
    this.checks = this.checks.map(({ command, detected, baseline }) => ({ command, detected, baseline }));
  }

  private commitFor(on: Side): Head {
    const commits = {
      baseline: this.options.base,
      result: this.head,
      original_tests: this.change?.originalTests,
      new_tests: this.change?.newTests,
    };
    return commits[on] ?? null;
  }

  private keyOf(tree: string): string {
    return hashOf([this.options.terms.checks, this.options.terms.tests, tree]);
  }

  private take(
    observation: Observation,
    { planned, ...spec }: Pick<StepSpec, "descriptor" | "inputs"> & { planned?: Plan["runs"] },
    finish: (round: CheckRound) => CheckRound | Promise<CheckRound> = (round) => round,
  ): Step<void> {
    const head = this.commitFor(steps[observation].on);
    // The round on the result also sorts the change, which the globs of the tests decide.
    const inputs = observation === "result" ? { tests: this.options.terms.tests } : undefined;
    const task = runStep(this.run, { inputs, ...spec, head, commitOf }, async (scope) =>
      finish(await this.makeRound(scope, { observation, head, planned })),
    );
    return Effect.map(task, ({ output: round }) => {
      if (observation === "baseline" || observation === "result") this[observation] = round;
      const isPlanned = (at: number): boolean => planned?.some(({ index }) => index === at) ?? true;
      this.checks = this.checks.map((runs, at) =>
        isPlanned(at) ? { ...runs, [observation]: round.checks[at] } : runs,
      );
      if (round.files && !planned)
        this.known.set(this.keyOf(round.files.tree), {
          checks: round.checks,
          wrote: round.wrote,
          outputs: round.outputs,
          otherDependencies: round.otherDependencies,
        });
      if (observation === "resultRerun") this.preferPassedReruns();
    });
  }

  /** A later baseline on these files would otherwise hold a flaky failure, and the next one would get no second run. */
  private preferPassedReruns(): void {
    if (!this.result?.files) return;
    const { files, checks, wrote, outputs, otherDependencies } = this.result;
    const steadier = checks.map((first, at) => {
      const rerun = this.checks[at]?.resultRerun;
      return rerun?.passed ? rerun : first;
    });
    this.known.set(this.keyOf(files.tree), { checks: steadier, wrote, outputs, otherDependencies });
  }

  private async makeRound(
    scope: AttemptScope,
    { observation, head, planned }: { observation: Observation; head: Head; planned?: Plan["runs"] },
  ): Promise<CheckRound> {
    const { run } = this;
    const { base, terms, afresh } = this.options;
    const { on, rerun } = steps[observation];
    const commit = await run.files.commit(head);
    const workspace = await run.files.workspace();
    const files = { commit, tree: await workspace.treeOf(commit) };
    // The titles of tests lose their secrets here as they do in the results, with which they are matched.
    const change =
      observation === "result"
        ? run.secrets.remove(
            await examineChange(
              { workspace, runId: run.runId },
              { from: await run.files.commit(base), to: commit },
              terms,
            ),
          )
        : undefined;
    const known =
      (rerun ? undefined : this.known.get(this.keyOf(files.tree))) ??
      (observation === "baseline" && !afresh ? await readKnownBaseline(run, terms, files) : undefined);
    if (known) return { on, files, change, ...known, reused: true };
    // The first agent needs these as soon as the baseline is known, and meets any failure to read them itself.
    if (observation === "baseline") run.files.conventions().catch(() => {});
    const startedAt = Date.now();
    const timeoutMs = on === "baseline" || on === "result" ? run.timeoutMs : this.mixedTimeoutMs;
    const observed = await observe(run, scope, {
      terms,
      planned,
      timeoutMs,
      rebuilt: this.rebuilt,
      baseline: this.baseline?.checks,
    });
    // What a `setup` command installs comes from the network, so no two of its environments are known to be equal.
    if (!planned && !scope.setup) await keepIfPassed(run, terms, files, { ...observed, startedAt });
    return { on, rerun, files, change, ...observed };
  }
}
