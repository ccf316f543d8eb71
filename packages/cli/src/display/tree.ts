import { type RunReport, spendOf, type TaskView } from "@espalier/trellis-runtime";
import {
  briefSpend,
  type CheckRound,
  checkRoundOf,
  checkTone,
  duration,
  nodesIn,
  rejectionWords,
  type Status,
  type StepView,
  summarizeCheck,
  type Tone,
  taskStatus,
  timeOf,
  treeOf,
  typeOf,
} from "@espalier/trellis-runtime/projection";
import { checkWords, proofWords } from "./checks.js";
import type { Colors } from "./format.js";
import { oneLine } from "./terminal.js";

export interface Row extends Status {
  depth: number;
  name: string;
  /** Such as a node's role and work. */
  kind?: string;
  /** The tasks whose time and spend it shows. */
  tasks: TaskView[];
}

export function plainName({ id, iteration }: TaskView): string {
  return iteration === 0 ? id : `${id} (iteration ${iteration})`;
}

function checkRows(row: Omit<Row, "name">, round: CheckRound | undefined): Row[] {
  if (!round) return [{ ...row, name: "checks" }];
  return round.checks.map((check, index) => ({
    depth: row.depth,
    name: check.command,
    kind: "check",
    tone: checkTone(round.on, check.passed),
    words: checkWords(summarizeCheck(check), round),
    tasks: index === round.checks.length - 1 ? row.tasks : [],
  }));
}

/** An author's turns and outcome are in its own row, so a turn has a row only when its reply did not go ahead. */
function rowsOf(step: StepView, depth: number): Row[] {
  const { tone, words, tasks } = step;
  const row = { depth, tone, words, tasks };
  switch (step.type) {
    case "plain":
      return [{ ...row, name: plainName(step.task), kind: step.task.attempts.at(-1)?.agent }];
    case "node": {
      const calls = tasks.filter((task) => typeOf(task) === "turn" || typeOf(task) === "worker");
      const rejected = step.rejections.map(
        (reading): Row => ({
          depth: depth + 1,
          name: "reply",
          tone: "doubtful",
          words: rejectionWords(reading),
          tasks: [],
        }),
      );
      const below = step.steps.flatMap((inner) => (inner.type === "outcome" ? [] : rowsOf(inner, depth + 1)));
      return [{ ...row, name: step.name, kind: `${step.role} ${step.work}`, tasks: calls }, ...rejected, ...below];
    }
    case "turn": {
      const held = step.reading?.ok === false || (step.approval && !step.approval.decision?.approved);
      const own: Row = { ...row, tone: "doubtful", name: `generation ${step.meta.generation}`, tasks: [] };
      return [...(held ? [own] : []), ...nodesIn(step.program).flatMap((node) => rowsOf(node, depth))];
    }
    case "check":
      return checkRows(row, step.round);
    case "review":
      return [{ ...row, name: "review of the result", kind: `${step.meta.role} review` }];
    case "verdict":
      return [{ ...row, name: "proof", words: step.proof ? proofWords(step.proof) : words, tasks: [] }];
    case "outcome":
      return [{ ...row, name: step.meta.key, kind: "outcome", tasks: [] }];
  }
}

/** Of a call or a round of checks. The runtime's other steps have none. */
function looseRows(task: TaskView): Row[] {
  const { kind, meta } = task.descriptor;
  const row = { ...taskStatus(task), depth: 0, tasks: [task] };
  if (typeOf(task) === "check") return checkRows(row, checkRoundOf(task));
  if (kind !== "agent" || !meta.trellis) return [];
  return [{ ...row, name: meta.trellis.node, kind: `${meta.trellis.role} ${meta.trellis.work}` }];
}

/**
 * The run as people think of it: a row for each node, check, review and plain task, and for each node that is only
 * planned. A task that the tree has no place for comes where it started.
 */
export function runRows(report: RunReport): Row[] {
  const tree = treeOf(report);
  const placed = new Set(tree.all.flatMap(({ tasks }) => tasks));
  const starts = new Map(tree.top.map((step) => [step.tasks[0], step]));
  return report.tasks.flatMap((task) => {
    const step = starts.get(task);
    if (step) return rowsOf(step, 0);
    return placed.has(task) || task.status === "discarded" ? [] : looseRows(task);
  });
}

/** The row's mark already says these. */
const needless = new Set(["done", "running", "not started", "not yet settled"]);

function elapsed(tasks: TaskView[], now: number): number {
  const spans = tasks.flatMap(({ attempts, status }) =>
    attempts.map((attempt, index) => {
      const live = status === "running" && index === attempts.length - 1;
      return timeOf(attempt, live ? now : undefined);
    }),
  );
  return spans.reduce((sum, span) => sum + span, 0);
}

const spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";

/** With `narrow`, a row has only its name, its time and its words. */
export function renderRows(
  rows: readonly Row[],
  { now, colors, narrow }: { now: number; colors: Colors; narrow?: boolean },
): string[] {
  const marks: Record<Tone, string> = {
    waiting: colors.dim("·"),
    running: colors.cyan(spinner.charAt(Math.floor(now / 100) % spinner.length)),
    good: colors.green("✓"),
    doubtful: colors.yellow("!"),
    bad: colors.red("✗"),
    stopped: colors.dim("-"),
  };
  const cells = rows.map((row) => ({
    row,
    name: oneLine(row.name, narrow ? 16 : 36),
    kind: narrow ? "" : oneLine(row.kind ?? "", 28),
    figures:
      row.tasks.length === 0
        ? ""
        : [duration(elapsed(row.tasks, now)), !narrow && briefSpend(spendOf(row.tasks))].filter(Boolean).join(", "),
  }));
  const widest = (size: (cell: (typeof cells)[number]) => number): number =>
    cells.reduce((most, cell) => Math.max(most, size(cell)), 0);
  const nameWidth = widest((cell) => cell.row.depth * 2 + cell.name.length);
  const kindWidth = widest((cell) => cell.kind.length);
  const figureWidth = widest((cell) => cell.figures.length);
  return cells.map(({ row, name, kind, figures }) => {
    const details = colors.dim(`${narrow ? "" : `${kind.padEnd(kindWidth)}  `}${figures.padEnd(figureWidth)}`);
    return `${"  ".repeat(row.depth)}${marks[row.tone]} ${name.padEnd(nameWidth - row.depth * 2)}  ${details}  ${needless.has(row.words) ? "" : oneLine(row.words)}`.trimEnd();
  });
}

/** At most `height` rows, in order. Running rows are the last to go, and finished ones the first. */
export function fitRows(rows: readonly Row[], height: number): Row[] {
  const urgency: Record<Tone, number> = { running: 0, bad: 1, doubtful: 2, waiting: 3, stopped: 4, good: 4 };
  const kept = new Set(rows.toSorted((one, other) => urgency[one.tone] - urgency[other.tone]).slice(0, height));
  return rows.filter((row) => kept.has(row));
}
