import type { Projection, StoredEvent } from "@espalier/trellis-runtime";
import { warningsIn } from "@espalier/trellis-runtime/projection";
import { eventLines, mostNoticeLength, noticeIn } from "./event-lines.js";
import { colorsFor } from "./format.js";
import { canRedraw, oneLine } from "./terminal.js";
import { testBoardOf } from "./test-board.js";

export interface Progress {
  /** The projection has already been given the event. */
  show(event: StoredEvent): void;
  close(): void;
}

/** The frame that stays on the screen may scroll, up to this many lines. */
const lastFrameRows = 100;

async function liveView(projection: Projection, interrupt?: AbortSignal): Promise<Progress> {
  const [{ fitLines, frameSize, showLive }, { liveFrame }] = await Promise.all([
    import("./live-region.js"),
    import("./live-frame.js"),
  ]);
  const { stderr } = process;
  const colors = colorsFor(stderr);
  let board = testBoardOf([]);
  let hide: (() => void) | undefined;
  return {
    show(event) {
      // A line of the frame would cut the notice at the terminal's edge.
      for (const notice of [noticeIn(event, projection), ...warningsIn(event)])
        if (notice) stderr.write(`${colors.yellow(`! ${oneLine(notice, mostNoticeLength)}`)}\n`);
      const endsCheck =
        event.type === "task.finished" && projection.task(event)?.descriptor.meta.trellis?.phase === "check";
      if (!hide || endsCheck) board = testBoardOf(projection.report().tasks);
      hide ??= showLive((size) =>
        liveFrame(projection.report(), { ...size, board, colors, now: Date.now(), stopping: interrupt?.aborted }),
      );
    },
    close() {
      if (!hide) return;
      hide();
      const size = { ...frameSize(), rows: lastFrameRows };
      // The report that follows names the tests.
      const lines = liveFrame(projection.report(), {
        ...size,
        board: { ...board, tests: [] },
        colors,
        now: Date.now(),
      });
      stderr.write(`${fitLines(lines, size).join("\n")}\n\n`);
    },
  };
}

/** Shows a run on standard error: a live view on a terminal, and plain lines anywhere else. `interrupt` stops the run. */
export async function openProgress(projection: Projection, interrupt?: AbortSignal): Promise<Progress> {
  if (canRedraw()) return liveView(projection, interrupt);
  return {
    show(event) {
      for (const line of eventLines(event, projection)) process.stderr.write(`${line}\n`);
    },
    close() {},
  };
}
