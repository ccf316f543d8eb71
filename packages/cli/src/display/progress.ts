import { Console } from "node:console";
import { Writable } from "node:stream";
import type { Projection, StoredEvent } from "@espalier/trellis-runtime";
import { briefSpend, duration, openQuestions, treeOf, warningsIn } from "@espalier/trellis-runtime/projection";
import { eventLines, mostNoticeLength, noticeIn } from "./event-lines.js";
import { colorsFor } from "./format.js";
import { oneLine } from "./terminal.js";
import { fitRows, renderRows, treeRows } from "./tree.js";

export interface Progress {
  /** The projection has already been given the event. */
  show(event: StoredEvent): void;
  close(): void;
}

const frameMs = 120;

async function liveTree(projection: Projection): Promise<Progress> {
  const [{ createLogUpdate }, { default: truncate }] = await Promise.all([
    import("log-update"),
    import("cli-truncate"),
  ]);
  const { stderr } = process;
  const redraw = createLogUpdate(stderr, { showCursor: true });
  const colors = colorsFor(stderr);
  // What a workflow or an agent logs goes above the tree, not through it.
  const above = new Writable({
    write(chunk: Buffer, _encoding, done) {
      redraw.clear();
      stderr.write(chunk, done);
    },
  });
  globalThis.console = new Console(above);
  let timer: NodeJS.Timeout | undefined;

  function frame(height: number): string {
    const report = projection.report();
    const { run } = report;
    const now = Date.now();
    const rows = treeRows(treeOf(report));
    const shown = fitRows(rows, height);
    const time = duration(run.activeMs + (run.status === "running" ? now - run.updatedAt : 0));
    return [
      `${colors.bold(`${oneLine(run.workflow)} ${run.runId}`)}  ${[time, briefSpend(run.spend)].filter(Boolean).join(", ")}`,
      ...openQuestions(run)
        .slice(-2)
        .map(({ question, text }) => colors.yellow(`? ${question}: ${oneLine(text)}`)),
      ...renderRows(shown, { now, colors }),
      ...(shown.length < rows.length ? [colors.dim(`and ${rows.length - shown.length} more`)] : []),
    ]
      .map((line) => truncate(line, stderr.columns - 1))
      .join("\n");
  }

  return {
    show(event) {
      // A row of the tree would cut the notice at the terminal's edge.
      for (const notice of [noticeIn(event, projection), ...warningsIn(event)])
        if (notice) above.write(`${colors.yellow(`! ${oneLine(notice, mostNoticeLength)}`)}\n`);
      timer ??= setInterval(() => redraw(frame(Math.max(1, stderr.rows - 6))), frameMs);
    },
    close() {
      if (!timer) return;
      clearInterval(timer);
      redraw.clear();
      stderr.write(`${frame(100)}\n\n`);
    },
  };
}

/** Shows a run on standard error: a live tree on a terminal, and plain lines anywhere else. */
export async function openProgress(projection: Projection): Promise<Progress> {
  if (process.stderr.isTTY && process.stderr.rows > 4 && process.env.TERM !== "dumb") return liveTree(projection);
  return {
    show(event) {
      for (const line of eventLines(event, projection)) process.stderr.write(`${line}\n`);
    },
    close() {},
  };
}
