// The agent tasks of the runs that belong to no experiment.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { Journal, RunSummary } from "@espalier/trellis-runtime";
import { experimentOf, Projection } from "@espalier/trellis-runtime/projection";
import { callsOf, taskFacts } from "./facts.js";
import { type GroupedRun, type Grouping, groupFieldsOf, groupTasks } from "./groups.js";

interface Reading extends GroupedRun {
  /** What its summary said, and how many events it had. */
  standing: string;
  events: number;
}

const standingOf = ({ status, queued, spend }: RunSummary): string => JSON.stringify([status, queued, spend]);

async function read(journal: Journal, summary: RunSummary): Promise<Reading> {
  const { runId } = summary;
  const events = await journal.read(runId);
  const projection = new Projection(events);
  projection.reconcile(summary);
  const report = projection.report();
  const { status } = report.run;
  const success = ["succeeded", "failed", "cancelled"].includes(status) ? status === "succeeded" : null;
  const tasks = callsOf(report).map((task) => taskFacts(task));
  return { runId, success, tasks, details: [], standing: standingOf(summary), events: events.length };
}

/** Any run that has not succeeded may have gone on, and have stopped as it did before. */
async function isCurrent(journal: Journal, known: Reading, summary: RunSummary): Promise<boolean> {
  if (known.standing !== standingOf(summary)) return false;
  return known.success === true || (await journal.read(known.runId, { after: known.events })).length === 0;
}

/** Gives `groupRuns` for one journal, to be called again and again. It reads a run anew only if that has changed. */
export function runGrouper(journal: Journal): (by: readonly string[]) => Promise<Grouping> {
  const readings = new Map<string, Reading>();
  return async (by) => {
    const fields = groupFieldsOf(by);
    const runs: Reading[] = [];
    for (const summary of await journal.list()) {
      if (experimentOf(summary)) continue;
      let reading = readings.get(summary.runId);
      if (!reading || !(await isCurrent(journal, reading, summary))) {
        reading = await read(journal, summary);
        readings.set(summary.runId, reading);
        // SQLite's reads never wait, so a server would answer nothing else until the last of them.
        await nextTurn();
      }
      runs.push(reading);
    }
    return { ...groupTasks(runs, fields), total: groupTasks(runs, []).groups[0] };
  };
}

/** Groups the agent tasks of every run that belongs to no experiment, ended or not, with all that their calls reported. */
export function groupRuns(journal: Journal, { by }: { by: readonly string[] }): Promise<Grouping> {
  return runGrouper(journal)(by);
}
