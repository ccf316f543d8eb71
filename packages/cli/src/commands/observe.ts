import { completeList, type ListedRun } from "@espalier/evals/internal";
import {
  followRun,
  type Journal,
  Projection,
  type RunSummary,
  type RunView,
  readRun,
  type TaskView,
} from "@espalier/trellis-runtime";
import {
  briefSpend,
  duration,
  experimentOf,
  experimentOfTrial,
  isExperimentRun,
  latestWordsOf,
} from "@espalier/trellis-runtime/projection";
import { CommandError } from "../command-error.js";
import { eventLines } from "../display/event-lines.js";
import { colorsFor, table } from "../display/format.js";
import { enforcementLines, memoryLines, renderReport } from "../display/report.js";
import { oneLine, pipeClosed, plain, print, printJson, printNote } from "../display/terminal.js";
import { renderRows, runRows } from "../display/tree.js";
import { inOwnJournals, withRun } from "../project/journals.js";
import { runOrLatest } from "../project/latest-run.js";

const latestRuns = 20;

function psRow({ runId, status, workflow, startedAt, spend, input, queued, worker, doubt }: ListedRun): string[] {
  const { prompt } = Object(input) as { prompt?: unknown };
  const figures = spend && (status !== "running" || isExperimentRun({ workflow, input })) ? briefSpend(spend) : "";
  return [
    runId,
    queued ? "queued" : worker ? `running on ${oneLine(worker, 40)}` : oneLine(doubt?.words ?? status, 40),
    oneLine(workflow, 24),
    `${duration(Date.now() - startedAt)} ago`,
    figures,
    typeof prompt === "string" ? oneLine(latestWordsOf({ input, workflow }), 50) : "",
  ];
}

/** Hundreds of an experiment's trials would bury the other runs, so those that have stopped are left out. */
async function latest(journal: Journal): Promise<Record<"shown" | "all", RunSummary[]>> {
  for (let limit = latestRuns + 1; ; limit *= 4) {
    const all = await journal.list({ limit });
    const listed = all.filter((run) => run.status === "running" || !experimentOfTrial(run));
    if (listed.length > latestRuns || all.length < limit) return { shown: listed.slice(0, latestRuns), all };
  }
}

async function listIn(journal: Journal, everything = false): Promise<{ runs: ListedRun[]; more: boolean }> {
  const read = everything ? await journal.list() : undefined;
  const { shown, all } = read ? { shown: read, all: read } : await latest(journal);
  return { runs: await completeList(journal, { shown, all }), more: all.length > shown.length };
}

export async function ps({ all, json }: { all?: boolean; json?: boolean }): Promise<number> {
  const lists = await inOwnJournals((journal) => listIn(journal, all));
  const found = lists.flatMap((listed) => listed.runs);
  if (lists.length > 1) found.sort((a, b) => b.startedAt - a.startedAt);
  const runs = all ? found : found.slice(0, latestRuns);
  const more = runs.length < found.length || lists.some((listed) => listed.more);
  if (json) printJson(runs);
  else if (runs.length === 0) printNote('This project has no runs. "espalier workflow list" shows what can be run.');
  else print(table([["RUN", "STATUS", "WORKFLOW", "STARTED", "SPEND", "PROMPT"], ...runs.map(psRow)]).join("\n"));
  if (more) printNote("Add --all for older runs, and for the trials of experiments.");
  return 0;
}

function taskText({ id, status, attempts, output, effects = [], retained = [] }: TaskView): string {
  const json = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  const tries = attempts.flatMap(({ attempt, agent, startedAt, prompt, error, change }) => [
    `--- attempt ${attempt}, ${new Date(startedAt).toISOString()}${agent ? `, ${agent}` : ""}`,
    prompt,
    error && `--- ${error.code}: ${error.message}`,
    error?.raw,
    change && `--- its changes are saved as ${change.commit}`,
  ]);
  const calls = effects.map(
    ({ tool, input, output: gave, error }) =>
      `--- ${tool} ${json(input)}\n${error ?? (gave === undefined ? "outcome unknown" : json(gave))}`,
  );
  const learned = retained.map((record) => `--- retained as ${record.id}\n${record.text}`);
  return plain(
    [`${id}: ${status}`, ...tries, ...calls, output !== null && `--- output\n${json(output)}`, ...learned]
      .filter(Boolean)
      .join("\n"),
  );
}

/** What the run's own report leaves out: an experiment's whole spend, or that its experiment does not count a trial as a success. */
async function experimentLines(journal: Journal, run: RunView): Promise<string[]> {
  const id = experimentOf(run);
  if (!id) return [];
  const all = id === run.runId ? await journal.list() : [];
  const [{ spend, doubt } = {}] = await completeList(journal, { shown: [run], all });
  const whole = id === run.runId && spend && briefSpend(spend);
  return [
    ...(whole ? [`With its trials, it has spent ${whole}.`] : []),
    ...(doubt ? [`This trial is no success there: ${oneLine(doubt.words)}.`] : []),
  ];
}

export async function inspect(
  given: string | undefined,
  { task, json }: { task?: string; json?: boolean },
): Promise<number> {
  const runId = await runOrLatest(given);
  const {
    run,
    tasks: all,
    experiment,
  } = await withRun(runId, async ({ journal }) => {
    const report = await readRun(journal, runId);
    return { ...report, experiment: await experimentLines(journal, report.run) };
  });
  const tasks = all.filter(
    ({ id, descriptor }) => task === undefined || id === task || descriptor.meta.trellis?.node === task,
  );
  if (tasks.length === 0 && task !== undefined) {
    const names = new Set(all.map(({ id, descriptor }) => descriptor.meta.trellis?.node ?? id));
    throw new CommandError(
      `Run ${runId} has no task or node "${task}". It has: ${oneLine([...names].join(", "), 1000)}`,
    );
  }
  const colors = colorsFor(process.stdout);
  if (json) printJson({ run, tasks });
  else if (task !== undefined) print(tasks.map(taskText).join("\n\n"));
  else
    print(
      [
        ...renderRows(runRows({ run, tasks }), { now: Date.now(), colors }),
        "",
        renderReport({ run, tasks }, colors, [
          ["Experiment", experiment],
          ["Memory", memoryLines(tasks)],
          ["Enforced", enforcementLines(run)],
        ]),
      ].join("\n"),
    );
  return 0;
}

export function logs(runId: string, { follow, json }: { follow?: boolean; json?: boolean }): Promise<number> {
  return withRun(runId, async ({ journal }) => {
    const projection = new Projection();
    const { status, queued } = await followRun(journal, runId, {
      signal: follow ? pipeClosed : AbortSignal.abort(),
      onEvent(event) {
        projection.apply(event);
        if (json) printJson(event, { indent: 0 });
        else for (const line of eventLines(event, projection)) print(line);
      },
    });
    if (status === "interrupted") printNote(`The run has no owner. Go on with: espalier resume ${runId}`);
    const starter = projection.report().run.queue?.open ? "queue run" : "worker";
    if (queued) printNote(`The run is queued. It needs "espalier ${starter}".`);
    return 0;
  });
}
