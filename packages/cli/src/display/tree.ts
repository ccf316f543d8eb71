import { type AgentNode, agentNodes, nodeKey } from "@espalier/trellis-ir";
import { spendOf, type TaskView } from "@espalier/trellis-runtime";
import { checkRoundOf, finalOutcomeOf, readingOf, settlementOf } from "@espalier/trellis-runtime/projection";
import { briefSpend, type Colors, duration } from "./format.js";
import { checkedOn, outcomeWords, problemCodes } from "./outputs.js";
import { oneLine } from "./terminal.js";

export interface Row {
  depth: number;
  state: "waiting" | "running" | "good" | "doubtful" | "bad" | "stopped";
  name: string;
  /** Its role and work. */
  kind?: string;
  note?: string;
  /** The tasks whose time and spend it shows. */
  tasks: TaskView[];
}

const taskStates: Record<TaskView["status"], Row["state"]> = {
  running: "running",
  waiting: "running",
  succeeded: "good",
  failed: "bad",
  skipped: "stopped",
  interrupted: "stopped",
  cancelled: "stopped",
  discarded: "stopped",
};

function taskNote({ status, progress, error, cached }: TaskView): string | undefined {
  if (cached) return "from the cache";
  if (status === "running") return progress;
  if (status === "waiting") return `will retry: ${error?.message}`;
  return status === "failed" ? error?.message : status === "succeeded" ? undefined : status;
}

function nodeState(tasks: TaskView[]): Pick<Row, "state" | "note"> {
  const latest = tasks.at(-1);
  if (!latest) return { state: "waiting" };
  const outcome = settlementOf(latest) ?? finalOutcomeOf(latest);
  if (outcome) {
    const passed = (outcome.verdict ?? "pass") === "pass";
    const states: Record<string, Row["state"]> = { complete: passed ? "good" : "doubtful", skipped: "stopped" };
    return { state: states[outcome.status] ?? "bad", note: outcomeWords(outcome) };
  }
  if (latest.status === "succeeded" || latest.descriptor.meta.trellis?.phase === "check") return { state: "waiting" };
  return { state: taskStates[latest.status], note: taskNote(latest) };
}

function checkRows(task: TaskView, depth: number): Row[] {
  const round = checkRoundOf(task);
  if (!round) return [{ depth, state: taskStates[task.status], name: "checks", note: taskNote(task), tasks: [task] }];
  return round.checks.map(({ command, passed }, index) => ({
    depth,
    state: passed ? "good" : round.on === "baseline" ? "doubtful" : "bad",
    name: command,
    kind: "check",
    note: `${passed ? "passes" : "fails"} ${checkedOn[round.on]}`,
    tasks: index === round.checks.length - 1 ? [task] : [],
  }));
}

/** The run as people think of it: a row for each node, check and plain task, with planned nodes shown as waiting. */
export function treeRows(all: readonly TaskView[]): Row[] {
  const tasks = all.filter((task) => task.status !== "discarded");
  const byNode = new Map<string, TaskView[]>();
  for (const task of tasks) {
    const key = `${task.iteration}:${task.descriptor.meta.trellis?.key}`;
    if (task.descriptor.meta.trellis) byNode.set(key, [...(byNode.get(key) ?? []), task]);
  }

  function nodeRows(
    node: Pick<AgentNode, "id" | "role" | "work">,
    at: { key: string; iteration: number; depth: number },
  ): Row[] {
    const own = byNode.get(`${at.iteration}:${at.key}`) ?? [];
    const depth = at.depth + 1;
    const below = own.flatMap((task): Row[] => {
      const { phase, generation = 0 } = task.descriptor.meta.trellis ?? {};
      if (phase === "check") return checkRows(task, depth);
      const reading = readingOf(task);
      if (reading && !reading.ok)
        return [{ depth, state: "doubtful", name: "reply rejected", note: problemCodes(reading), tasks: [] }];
      if (reading?.reply.outcome.tag !== "subworkflow") return [];
      return agentNodes(reading.reply.outcome.root).flatMap((child) =>
        nodeRows(child, { ...at, depth, key: nodeKey({ author: at.key, generation, node: child.id }) }),
      );
    });
    const turns = own.filter((task) => task.descriptor.kind === "agent");
    return [
      { depth: at.depth, name: node.id, kind: `${node.role} ${node.work}`, ...nodeState(own), tasks: turns },
      ...below,
    ];
  }

  return tasks.flatMap((task): Row[] => {
    const { id, iteration, descriptor } = task;
    const { trellis } = descriptor.meta;
    if (!trellis) {
      const name = iteration === 0 ? id : `${id} (iteration ${iteration})`;
      return [
        {
          depth: 0,
          state: taskStates[task.status],
          name,
          kind: task.attempts.at(-1)?.agent,
          note: taskNote(task),
          tasks: [task],
        },
      ];
    }
    const opensTrellis = trellis.parent === undefined && byNode.get(`${iteration}:${trellis.key}`)?.[0] === task;
    return opensTrellis ? nodeRows({ ...trellis, id: trellis.key }, { key: trellis.key, iteration, depth: 0 }) : [];
  });
}

function elapsed(tasks: TaskView[], now: number): number {
  const spans = tasks.flatMap(({ attempts, status }) =>
    attempts.map(({ startedAt, endedAt }, index) => {
      const live = status === "running" && index === attempts.length - 1;
      return (endedAt ?? (live ? now : startedAt)) - startedAt;
    }),
  );
  return spans.reduce((sum, span) => sum + span, 0);
}

const spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";

export function renderRows(rows: readonly Row[], { now, colors }: { now: number; colors: Colors }): string[] {
  const marks: Record<Row["state"], string> = {
    waiting: colors.dim("·"),
    running: colors.cyan(spinner.charAt(Math.floor(now / 100) % spinner.length)),
    good: colors.green("✓"),
    doubtful: colors.yellow("!"),
    bad: colors.red("✗"),
    stopped: colors.dim("-"),
  };
  const cells = rows.map((row) => ({
    row,
    name: oneLine(row.name, 36),
    kind: oneLine(row.kind ?? "", 28),
    figures:
      row.tasks.length === 0
        ? ""
        : [duration(elapsed(row.tasks, now)), briefSpend(spendOf(row.tasks))].filter(Boolean).join(", "),
  }));
  const widest = (size: (cell: (typeof cells)[number]) => number): number =>
    cells.reduce((most, cell) => Math.max(most, size(cell)), 0);
  const nameWidth = widest((cell) => cell.row.depth * 2 + cell.name.length);
  const kindWidth = widest((cell) => cell.kind.length);
  const figureWidth = widest((cell) => cell.figures.length);
  return cells.map(({ row, name, kind, figures }) => {
    const details = colors.dim(`${kind.padEnd(kindWidth)}  ${figures.padEnd(figureWidth)}`);
    return `${"  ".repeat(row.depth)}${marks[row.state]} ${name.padEnd(nameWidth - row.depth * 2)}  ${details}  ${oneLine(row.note ?? "")}`.trimEnd();
  });
}

/** At most `height` rows, in order. Running rows are the last to go, and finished ones the first. */
export function fitRows(rows: readonly Row[], height: number): Row[] {
  const urgency: Record<Row["state"], number> = { running: 0, bad: 1, doubtful: 2, waiting: 3, stopped: 4, good: 4 };
  const kept = new Set(rows.toSorted((one, other) => urgency[one.state] - urgency[other.state]).slice(0, height));
  return rows.filter((row) => kept.has(row));
}
