import type { Spend } from "@espalier/trellis-runtime";
import { addSpend, noSpend } from "@espalier/trellis-runtime/internal";
import { refusal } from "../common.js";
import type { Score } from "../scoring/scorer.js";
import { addFigures, type Figures, type TaskFacts, type Total, totalOf } from "./facts.js";
import { mean } from "./trials.js";

/** `role`, `work`, and the fields of `memoryConfig`. */
export const groupFields = [
  "role",
  "work",
  "bank",
  "banks",
  "tags",
  "recall",
  "budget",
  "maxTokens",
  "primers",
  "retain",
  "tools",
] as const;
export type GroupField = (typeof groupFields)[number];

/** The agent tasks that share a value. Its figures are the totals of what they reported, and are null only if none reported any. */
export interface Group extends Figures, Pick<Total, "unpricedCalls" | "incompleteCalls"> {
  /** In an experiment. */
  arm?: string;
  /** One for each field of `by`. */
  values: string[];
  tasks: number;
  /** Of the runs that have such a task and have ended. */
  successRate: number | null;
  /** The mean score of these tasks, or for a scorer of runs, of those runs. */
  scores: Record<string, number | null>;
  runs: string[];
}

export interface Grouping {
  by: GroupField[];
  groups: Group[];
  /** Of all groups together. Only ordinary runs have it, since the arms of an experiment are kept apart. */
  total?: Group;
}

export interface GroupedRun {
  runId: string;
  arm?: string;
  success: boolean | null;
  tasks: readonly TaskFacts[];
  details: readonly Omit<Score, "runId">[];
}

/** Takes `memoryConfig.retain` for `retain`. */
export function groupFieldsOf(names: readonly string[]): GroupField[] {
  return names.map((name) => {
    const bare = name.trim().replace(/^memory(Config)?\./, "");
    const field = groupFields.find((known) => known.toLowerCase() === bare.toLowerCase());
    if (field) return field;
    throw refusal(`Tasks cannot be grouped by "${name}". Choose from: ${groupFields.join(", ")}.`);
  });
}

function valueIn(task: TaskFacts, field: GroupField): string {
  if (field === "role" || field === "work") return task[field] ?? "(not in a Trellis)";
  return task.memoryConfig ? [task.memoryConfig[field]].flat().join(", ") || "(none)" : "(no memory)";
}

/** A task that was stored without its spend has only its figures. */
function spendIn({ spend, tokens, usd }: TaskFacts): Spend {
  const unknown = { unpricedCalls: Number(usd === null && tokens !== null), incompleteCalls: Number(tokens === null) };
  return spend ?? { ...noSpend, inputTokens: tokens ?? 0, usd: usd ?? 0, ...unknown };
}

function totalsOf(tasks: readonly TaskFacts[]): Figures & Omit<Total, keyof Figures> {
  const total = totalOf(tasks.map(spendIn).reduce(addSpend, noSpend));
  const known = (name: "tokens" | "usd"): number | null =>
    total[name] > 0 || tasks.some((task) => task[name] !== null) ? total[name] : null;
  return { ...addFigures(tasks), ...total, tokens: known("tokens"), usd: known("usd") };
}

export function groupTasks(runs: readonly GroupedRun[], by: GroupField[]): Grouping {
  const members = new Map<string, { arm?: string; values: string[]; rows: [GroupedRun, TaskFacts][] }>();
  for (const run of runs) {
    for (const task of run.tasks) {
      const values = by.map((field) => valueIn(task, field));
      const key = JSON.stringify([run.arm, values]);
      const group = members.get(key) ?? { arm: run.arm, values, rows: [] };
      members.set(key, group);
      group.rows.push([run, task]);
    }
  }
  const scorers = [...new Set(runs.flatMap(({ details }) => details.map(({ scorer }) => scorer)))];
  const groups = [...members.values()].map(({ arm, values, rows }): Group => {
    const own = [...new Set(rows.map(([run]) => run))];
    const scores = [
      ...own.flatMap(({ details }) => details.filter(({ task }) => task === undefined)),
      ...rows.flatMap(([{ details }, { key }]) => details.filter(({ task }) => task === key)),
    ];
    const meanOf = (name: string): number | null =>
      mean(scores.filter(({ scorer }) => scorer === name).map(({ value }) => value));
    return {
      ...{ arm, values, tasks: rows.length },
      successRate: mean(own.map(({ success }) => success)),
      scores: Object.fromEntries(scorers.map((name) => [name, meanOf(name)])),
      ...totalsOf(rows.map(([, task]) => task)),
      runs: own.map(({ runId }) => runId),
    };
  });
  return { by, groups: groups.sort((one, other) => one.values.join().localeCompare(other.values.join(), "en")) };
}
