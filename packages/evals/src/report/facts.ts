// What reports need of a run. It is small enough to be journaled with the experiment.

import type { MemoryConfig } from "@espalier/memory-core";
import { type RunReport, type Spend, spendOf, type TaskView } from "@espalier/trellis-runtime";
import type { Totals } from "@espalier/trellis-runtime/internal";
import { isAuthorTurn, keyOf, timeOf, totalTokens, treeOf } from "@espalier/trellis-runtime/projection";
import { chargeOf, wasLost } from "../experiment/charges.js";

/** In an experiment, calls that a kill or Ctrl-C cut short are left out, so that an interruption does not count against an arm. */
export interface Figures {
  /** Null when an agent did not report them. */
  tokens: number | null;
  /** Null when a call had no price. */
  usd: number | null;
  timeMs: number;
  authorTurns: number;
  /** Of the blocks that were put before prompts. */
  recalledTokens: number;
  /** Tasks whose recall failed, ran late, or missed a primer. */
  failedRecalls: number;
}

export interface TaskFacts extends Figures {
  key: string;
  role?: string;
  work?: string;
  /** With the names of the starting banks in place of their copies'. */
  memoryConfig?: MemoryConfig;
  /** What the calls that count reported, even if that is not all. Older experiments did not store it. */
  spend?: Spend;
}

/** All that some calls reported. */
export interface Total {
  tokens: number;
  usd: number;
  /** Calls that have no price, which `usd` leaves out. */
  unpricedCalls: number;
  /** Calls that may have used more than they reported, such as those that were cut short. */
  incompleteCalls: number;
}

export interface RunFacts extends Figures {
  runId: string;
  succeeded: boolean;
  /** A Trellis's status, such as `complete` or `budget_exhausted`, or else the run's. */
  outcome: string;
  /** Its agent tasks. */
  tasks: TaskFacts[];
  /** All that its calls reported, lost ones included. */
  spend: Spend;
  /** What a budget counts. */
  charged: Totals;
}

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

export const average = (values: readonly number[]): number => sum(values) / values.length;

/** Twelve digits, so that the order of a sum leaves no trace. */
export const tidy = (value: number): number => Number(value.toPrecision(12));

export function totalOf(spend: Spend): Total {
  const { usd, unpricedCalls, incompleteCalls = 0 } = spend;
  return { tokens: totalTokens(spend), usd: tidy(usd), unpricedCalls, incompleteCalls };
}

export function addFigures(parts: readonly Figures[]): Figures {
  const total = (name: keyof Figures): number => tidy(sum(parts.map((part) => part[name] ?? 0)));
  const known = (name: keyof Figures): number | null =>
    parts.some((part) => part[name] === null) ? null : total(name);
  return {
    tokens: known("tokens"),
    usd: known("usd"),
    timeMs: total("timeMs"),
    authorTurns: total("authorTurns"),
    recalledTokens: total("recalledTokens"),
    failedRecalls: total("failedRecalls"),
  };
}

/** The tasks that called a model in this run. Those that a fork took over belong to the earlier one. */
export const callsOf = ({ tasks }: RunReport): TaskView[] =>
  tasks.filter((task) => task.descriptor.kind === "agent" && !task.inherited);

/** Of all the task's attempts. `originals` gives the starting bank of each copy. */
export function taskFacts(task: TaskView, originals: ReadonlyMap<string, string> = new Map()): TaskFacts {
  const { meta, memoryConfig: config } = task.descriptor;
  const { attempts } = task;
  const spend = spendOf([task]);
  const free = task.cached || task.status === "skipped";
  const unmetered = !free && attempts.some(({ usage, error }) => !usage && !error);
  const original = (bank: string): string => originals.get(bank) ?? bank;
  return {
    key: keyOf(task),
    role: meta.trellis?.role,
    work: meta.trellis?.work,
    memoryConfig: config && { ...config, bank: original(config.bank), banks: config.banks.map(original) },
    spend,
    tokens: unmetered ? null : totalTokens(spend),
    usd: unmetered || spend.unpricedCalls > 0 ? null : spend.usd,
    timeMs: sum(attempts.map((attempt) => timeOf(attempt))),
    authorTurns: Number(isAuthorTurn(task)),
    recalledTokens: task.recalled?.tokens ?? 0,
    failedRecalls: Number((task.recalled?.problems.length ?? 0) > 0),
  };
}

/** Of a trial, without the attempts that were lost. */
export function factsOf({ run, tasks }: RunReport, originals: ReadonlyMap<string, string>): RunFacts {
  const facts = callsOf({ run, tasks }).map((task) =>
    taskFacts({ ...task, attempts: task.attempts.filter((attempt) => !wasLost(attempt)) }, originals),
  );
  return {
    runId: run.runId,
    succeeded: run.status === "succeeded",
    outcome: treeOf({ run, tasks }).ending?.outcome.status ?? run.error?.code ?? run.status,
    ...addFigures(facts),
    timeMs: run.activeMs,
    tasks: facts,
    spend: run.spend,
    charged: chargeOf(tasks),
  };
}
