// One frame of the live view: the steps, the tests, and the spend.

import type { RunReport, RunView } from "@espalier/trellis-runtime";
import { compact, cost, dollarsFor, duration, openQuestions, totalTokens } from "@espalier/trellis-runtime/projection";
import type { Colors } from "./format.js";
import type { Size } from "./live-region.js";
import { oneLine } from "./terminal.js";
import { boardLines, type TestBoard } from "./test-board.js";
import { fitRows, type Row, renderRows, runRows } from "./tree.js";

export interface Scene extends Size {
  board: TestBoard;
  now: number;
  colors: Colors;
  /** The run has been told to stop, and its agents have not all ended yet. */
  stopping?: boolean;
}

const barLength = 10;
const mostTests = 8;
const roomy = 70;

function bar(share: number, colors: Colors): string {
  const filled = Math.min(barLength, Math.round(share * barLength));
  return (share < 0.8 ? colors.cyan : colors.yellow)("━".repeat(filled)) + colors.dim("─".repeat(barLength - filled));
}

/** Each figure with its limit, and a bar for the limit that is nearest. */
function spendLine({ spend, budget = {}, activeMs, status, updatedAt }: RunView, scene: Scene): string {
  const { now, colors, columns } = scene;
  const timeMs = activeMs + (status === "running" ? Math.max(0, now - updatedAt) : 0);
  const tokens = totalTokens(spend);
  const of = (limit: number | undefined, write: (amount: number) => string): string =>
    limit ? ` of ${write(limit)}` : "";
  const money = dollarsFor([budget.usd]);
  const figures = [
    (spend.usd > 0 || budget.usd) && `${cost(spend, money) || money(0)}${of(budget.usd, money)}`,
    (budget.tokens || (tokens > 0 && (columns >= roomy || spend.usd === 0))) &&
      `${compact(tokens)}${of(budget.tokens, compact)} tokens`,
    `${duration(timeMs)}${of(budget.timeMs, (ms) => duration(ms).replace(/ 0[sm]$/, ""))}`,
  ];
  const share = (used: number, limit?: number): number[] => (limit ? [used / limit] : []);
  const shares = [...share(spend.usd, budget.usd), ...share(tokens, budget.tokens), ...share(timeMs, budget.timeMs)];
  const gauge = shares.length > 0 && columns >= roomy ? `${bar(Math.max(...shares), colors)}  ` : "";
  return `${colors.bold("Spend")}  ${gauge}${figures.filter(Boolean).join(", ")}`;
}

/** What a running step last did has a line of its own, where a narrow terminal leaves room for it too. */
function stepLines(all: readonly Row[], height: number, { now, colors, columns }: Scene): string[] {
  const isTelling = ({ tone, words }: Row): boolean => tone === "running" && words !== "running";
  const running = all.filter(({ tone }) => tone === "running").length;
  const telling = all.filter(isTelling).length;
  const hasOwnLines = running + telling < height;
  const room = height - (hasOwnLines ? telling : 0);
  const rows = fitRows(all, all.length > room ? Math.max(1, room - 1) : room);
  const bare = rows.map((row) => (hasOwnLines && isTelling(row) ? { ...row, words: "" } : row));
  const lines = renderRows(bare, { now, colors, narrow: columns < roomy }).flatMap((line, at) => {
    const row = rows[at] as Row;
    return row === bare[at] ? line : [line, `${"  ".repeat(row.depth + 1)}${colors.dim(`└ ${oneLine(row.words)}`)}`];
  });
  if (rows.length < all.length) lines.push(colors.dim(`and ${all.length - rows.length} more`));
  return lines.slice(0, height);
}

/** Its lines may be wider than the scene. Where it is low, the single tests and the finished steps give way first. */
export function liveFrame(report: RunReport, scene: Scene): string[] {
  const { run } = report;
  const { board, colors, rows, stopping } = scene;
  const head = [
    colors.bold(`${oneLine(run.workflow)} ${run.runId}`),
    ...openQuestions(run)
      .slice(-2)
      .map(({ question, text }) => colors.yellow(`? ${question}: ${oneLine(text)}`)),
  ];
  const foot = [
    ...(rows >= 12 ? [""] : []),
    ...boardLines(board, { most: Math.min(mostTests, Math.floor((rows - 6) / 3)), colors }),
    spendLine(run, scene),
    ...(stopping ? [colors.yellow("Stopping, and saving the work. Ctrl-C again leaves at once.")] : []),
  ];
  return [...head, ...stepLines(runRows(report), Math.max(1, rows - head.length - foot.length), scene), ...foot];
}
