import type { Usage } from "@espalier/tool-context";
import {
  type Budget,
  type RunError,
  type RunEvent,
  type RunReport,
  type RunWriter,
  readRun,
} from "@espalier/trellis-runtime";
import { measures, messageOf, type Totals, totalsOf } from "@espalier/trellis-runtime/internal";
import { chargeFor, keyOf } from "@espalier/trellis-runtime/projection";
import type { Case } from "../cases/read.js";
import { factsOf } from "../report/facts.js";
import { reportTrial } from "../report/trials.js";
import { scorersFor } from "../scoring/hidden-tests.js";
import { readSubject, type Scoring, type Subject, score, scoringsOf } from "../scoring/score.js";
import type { Score, Scorer } from "../scoring/scorer.js";
import { awaitDelivery, copiesOf } from "./banks.js";
import { addCharges, chargeOf, timeOfWork, wasLost } from "./charges.js";
import { Limiter } from "./limiter.js";
import type { ExperimentEvent, Session } from "./options.js";
import { type Trial, trialsOf } from "./plan.js";
import { type ExperimentRecord, stepFinished, stepStarted, steps, wholeStep } from "./record.js";
import { inputFor, runTrial, type TrialRequest } from "./trial.js";

export interface CoordinatorOptions {
  session: Session;
  record: ExperimentRecord;
  writer: RunWriter;
  cases: readonly Case[];
  /** What each trial, and each call of a judge, may spend. */
  limit: Budget;
  slots: number;
  /** Interrupts the trials that are running. */
  stop: AbortSignal;
  announce(event: ExperimentEvent): void;
}

const nothing: Totals = { usd: 0, tokens: 0 };

/** A run that stopped for want of a key, a quota or a program, or for a fault in Espalier, says nothing about its arm, and goes on at a resume. */
function hasEnded({ run: { status, error } }: RunReport): boolean {
  if (status === "failed") return !error?.refused && !["auth", "setup", "internal_error"].includes(error?.code ?? "");
  return status === "succeeded" || status === "cancelled";
}

/** Takes an experiment's trials as far as they can go in one session. */
export class Coordinator {
  private limiter!: Limiter;
  private problem: RunError | undefined;
  private readonly cases: Map<string, Case>;
  private readonly scorers: Scorer[];

  constructor(private readonly options: CoordinatorOptions) {
    this.cases = new Map(options.cases.map((one) => [one.id, one]));
    this.scorers = scorersFor(options.session, options.cases);
  }

  /** Resolves to what kept it from finishing, if anything but `stop` did. */
  async run(): Promise<RunError | undefined> {
    const { record, session, slots, stop } = this.options;
    const charges = [chargeOf(record.tasks)];
    for (const runId of record.begun)
      charges.push(record.facts.get(runId)?.charged ?? chargeOf((await this.read(runId))?.tasks ?? []));
    this.limiter = new Limiter({ slots, budget: session.cap }, addCharges(charges));
    if (stop.aborted) this.limiter.close();
    stop.addEventListener("abort", () => this.limiter.close());

    /** The latest trial of each learning sequence. */
    const latest = new Map<string, Promise<boolean>>();
    const all = trialsOf(record.plan).map(async (trial, rank) => {
      const sequence = `${trial.repetition}:${trial.arm.name}`;
      const previous = latest.get(sequence) ?? Promise.resolve(true);
      const ended = previous
        .then((ready) => ready && this.finish(trial, rank))
        .catch((error) => this.halt(trial, error));
      if (trial.arm.learns) latest.set(sequence, ended);
      if (await ended) await this.scoreTrial(trial).catch((error) => this.halt(trial, error));
    });
    await Promise.all(all);
    const message = "What is left of the budget does not cover all that the next trial or judge may spend. Raise it.";
    return this.problem ?? (this.limiter.outOfBudget ? { code: "budget_exhausted", message } : undefined);
  }

  /** Starts nothing more, and lets what is running end. */
  private halt({ runId }: Trial, error: unknown): false {
    const { code = "crash" } = Object(error);
    if (!this.options.stop.aborted) this.problem ??= { code: String(code), message: `${runId}: ${messageOf(error)}` };
    this.limiter.close();
    return false;
  }

  private async read(runId: string): Promise<RunReport | undefined> {
    const { journal } = this.options.session;
    return (await journal.get(runId)) && readRun(journal, runId);
  }

  private async write(...events: RunEvent[]): Promise<void> {
    await Promise.all(events.map((event) => this.options.writer.append(event)));
  }

  /** True once the trial has ended, what it learned is in its bank, and its figures are on record. */
  private async finish(trial: Trial, rank: number): Promise<boolean> {
    const { record, session, stop } = this.options;
    const { runId, banks } = trial;
    if (record.facts.has(runId)) return true;
    const earlier = record.begun.has(runId) ? await this.read(runId) : undefined;
    const report = earlier && hasEnded(earlier) ? earlier : await this.runToEnd(trial, { rank, earlier });
    if (!report) return false;
    const { memoryStore, journal } = session;
    if (memoryStore && trial.arm.learns) await awaitDelivery(memoryStore, { journal, banks, signal: stop });
    const facts = { ...factsOf(report, copiesOf([trial])), timeMs: timeOfWork(report) };
    await this.write(stepFinished(steps.trial(runId), facts));
    record.facts.set(runId, facts);
    return true;
  }

  /** Undefined when the limiter did not let it start. */
  private async runToEnd(
    trial: Trial,
    { rank, earlier }: { rank: number; earlier?: RunReport },
  ): Promise<RunReport | undefined> {
    const { session, limit, announce } = this.options;
    const { runId, arm } = trial;
    const tasks = earlier?.tasks ?? [];
    // A trial on another machine may have outlived the last session.
    const stopped = tasks.filter(({ status }) => status !== "running");
    const [before, lost] = [chargeOf(tasks), chargeOf(stopped, wasLost)];
    // What an interruption cost is charged to the experiment. The trial keeps its whole limit.
    const budget = { ...limit };
    for (const measure of measures) if (budget[measure]) budget[measure] += lost[measure];
    const left = totalsOf((measure) => Math.max(0, (budget[measure] ?? 0) - before[measure]));
    const release = await this.limiter.acquire({ rank, slots: arm.maxConcurrency, ...left });
    if (!release) return undefined;
    let spent = left;
    try {
      await this.write(stepStarted(steps.trial(runId)));
      announce({ type: "trial.started", runId });
      await this.launch({
        runId,
        input: inputFor(session.id, trial),
        revision: trial.case.commit,
        maxConcurrency: arm.maxConcurrency,
        ...(Object.keys(budget).length > 0 && { budget }),
      });
      const report = await readRun(session.journal, runId);
      const after = chargeOf(report.tasks);
      spent = totalsOf((measure) => after[measure] - before[measure]);
      if (hasEnded(report)) return report;
      const { status, error = { code: status, message: `Its run is ${status}.` } } = report.run;
      throw Object.assign(new Error(error.message), { code: error.code });
    } finally {
      release(spent);
    }
  }

  private launch(request: TrialRequest): Promise<unknown> {
    const { session, stop: interrupt } = this.options;
    if (session.runTrial) return session.runTrial(request, { interrupt });
    const { cwd, stateDir, journal, memoryStore, openWorkspace, clock, telemetry } = session;
    const { sandbox, include, timeoutMs, protectedPaths, setup } = session;
    return runTrial(session.experiment, request, {
      ...{ cwd, stateDir, journal, memoryStore, openWorkspace, clock, telemetry },
      ...{ sandbox, include, timeoutMs, protectedPaths, setup, interrupt },
      // Without a listener, each trial would print its warnings. They are in its journal.
      onEvent() {},
    });
  }

  private async scoreTrial(trial: Trial): Promise<void> {
    const { session, record, announce } = this.options;
    const { runId } = trial;
    if (record.scored.has(runId)) return;
    // Only so many runs are in memory at once.
    const release = await this.limiter.acquire({ rank: -1, slots: 1 });
    if (!release) return;
    const read = await readSubject(session.journal, runId).finally(() => release(nothing));
    const subject = { ...read, case: this.cases.get(trial.case.id) };
    const scores: Score[] = [];
    for (const scoring of scoringsOf(subject, this.scorers)) {
      const step = steps.score({ runId, scorer: scoring.scorer.name, task: scoring.task && keyOf(scoring.task) });
      const given = record.scores.get(step) ?? (await this.scoreOnce(subject, scoring, step));
      if (!given) return;
      scores.push(given);
    }
    await this.write(...wholeStep(steps.scored(runId), null, record.round));
    record.scored.add(runId);
    const facts = record.facts.get(runId);
    if (facts)
      announce({ type: "trial.finished", trial: reportTrial(trial, { facts, scores, scorers: record.scorers }) });
  }

  private async scoreOnce(subject: Subject, scoring: Scoring, id: string): Promise<Score | undefined> {
    const { session, record, limit, stop } = this.options;
    const { agent } = scoring.scorer;
    const reserved = agent && (limit.usd || limit.tokens) ? { usd: limit.usd, tokens: limit.tokens } : undefined;
    const release = await this.limiter.acquire({ rank: -2, slots: 1, ...reserved });
    if (!release) return undefined;
    const key = { id, iteration: record.round };
    let usage: Usage | undefined;
    const onUsage = (total: Usage): void => {
      usage = total;
      // A failed write fails every later one.
      this.write({ type: "task.usage", ...key, usage }).catch(() => {});
    };
    try {
      await this.write(stepStarted(id, { ...key, reserved, ...(agent && { kind: "agent", agent: agent.id }) }));
      if (agent?.enforcement?.({ sandbox: false }).enforced.includes("budget"))
        onUsage({ inputTokens: 0, outputTokens: 0, usd: agent.priced ? 0 : undefined });
      const call = { signal: stop, budget: reserved, processTag: record.run.processTag, onUsage };
      const given = await score(subject, scoring, { ...call, options: session });
      await this.write(stepFinished(id, given, record.round));
      return given;
    } finally {
      release(chargeFor({ ended: "replied", usage, reserved }));
    }
  }
}
