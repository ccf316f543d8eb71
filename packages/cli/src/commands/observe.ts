import { experimentOfTrial } from "@espalier/evals/internal";
import {
  followRun,
  type Journal,
  Projection,
  type RunSummary,
  readRun,
  type TaskView,
} from "@espalier/trellis-runtime";
import { briefSpend, duration } from "@espalier/trellis-runtime/projection";
import { CommandError } from "../command-error.js";
import { eventLines } from "../display/event-lines.js";
import { colorsFor, table } from "../display/format.js";
import { enforcementLines, memoryLines, renderReport } from "../display/report.js";
import { oneLine, pipeClosed, plain, print, printJson, printNote } from "../display/terminal.js";
import { renderRows, runRows } from "../display/tree.js";
import { inOwnJournals, withRun } from "../project/journals.js";
import { runOrLatest } from "../project/latest-run.js";

const latestRuns = 20;

function psRow({ runId, status, workflow, startedAt, spend, input, queued, worker }: RunSummary): string[] {
  const { prompt } = Object(input) as { prompt?: unknown };
  const figures = spend && status !== "running" ? briefSpend(spend) : "";
  return [
    runId,
    queued ? "queued" : worker ? `running on ${oneLine(worker, 40)}` : status,
    oneLine(workflow, 24),
    `${duration(Date.now() - startedAt)} ago`,
    figures,
    typeof prompt === "string" ? oneLine(prompt, 50) : "",
  ];
}

/** Hundreds of an experiment's trials would bury the other runs, so those that have stopped are left out. */
async function latest(journal: Journal): Promise<{ runs: RunSummary[]; more: boolean }> {
  for (let limit = latestRuns + 1; ; limit *= 4) {
    const read = await journal.list({ limit });
    const listed = read.filter((run) => run.status === "running" || !experimentOfTrial(run));
    const runs = listed.slice(0, latestRuns);
    if (listed.length > latestRuns || read.length < limit) return { runs, more: read.length > runs.length };
  }
}

export async function ps({ all, json }: { all?: boolean; json?: boolean }): Promise<number> {
  const list = async (journal: Journal) => (all ? { runs: await journal.list(), more: false } : latest(journal));
  const lists = await inOwnJournals(list);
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

export async function inspect(
  given: string | undefined,
  { task, json }: { task?: string; json?: boolean },
): Promise<number> {
  const runId = await runOrLatest(given);
  const { run, tasks: all } = await withRun(runId, ({ journal }) => readRun(journal, runId));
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
