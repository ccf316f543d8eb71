import { type Journal, readRun } from "@espalier/trellis-runtime";
import { refusal } from "../common.js";
import { experimentOf } from "../experiment/run-names.js";
import type { Score } from "../scoring/scorer.js";
import { addFigures, type Figures, factsOf, type TaskFacts } from "./facts.js";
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

/** The agent tasks that share a value. Its figures are their totals. */
export interface Group extends Figures {
  /** In an experiment. */
  arm?: string;
  /** One for each field of `by`. */
  values: string[];
  tasks: number;
  /** Of the runs that have such a task. */
  successRate: number | null;
  /** The mean score of these tasks, or for a scorer of runs, of those runs. */
  scores: Record<string, number | null>;
  runs: string[];
}

export interface Grouping {
  by: GroupField[];
  groups: Group[];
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
      ...addFigures(rows.map(([, task]) => task)),
      runs: own.map(({ runId }) => runId),
    };
  });
  return { by, groups: groups.sort((one, other) => one.values.join().localeCompare(other.values.join(), "en")) };
}

/** Groups the agent tasks of the journal's ordinary runs: those that have ended and belong to no experiment. */
export async function groupRuns(journal: Journal, { by }: { by: readonly string[] }): Promise<Grouping> {
  const fields = groupFieldsOf(by);
  const runs: GroupedRun[] = [];
  for (const summary of await journal.list()) {
    const ended = ["succeeded", "failed", "cancelled"].includes(summary.status);
    if (!ended || experimentOf(summary)) continue;
    const { runId, succeeded, tasks } = factsOf(await readRun(journal, summary.runId));
    runs.push({ runId, success: succeeded, tasks, details: [] });
  }
  return groupTasks(runs, fields);
}
