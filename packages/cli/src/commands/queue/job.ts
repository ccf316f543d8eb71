import { Projection, resumeWorkflow } from "@espalier/trellis-runtime";
import { endInPlace, hasCode, messageOf } from "@espalier/trellis-runtime/internal";
import { withWritableJournal } from "../../project/journals.js";
import { reload } from "../../project/reload.js";
import type { Job } from "../../queue/drivers.js";
import { asChild } from "../child.js";
import { showRun } from "../foreground.js";

/** The process in which the queue runs one run. A run that cannot start ends as failed, with the cause. */
export function queueJob(): Promise<number> {
  return asChild<Job>("queue run", ({ runId, stateDir }, interrupt) =>
    withWritableJournal(stateDir, async (journal) => {
      const writer = await journal.claim(runId);
      try {
        const earlier = await journal.read(runId);
        const { run } = new Projection(earlier).report();
        if (!run.queue?.open) return;
        const { config, workflow } = await reload(run, { stateDir });
        await showRun({ config, stateDir, earlier }, (options) =>
          resumeWorkflow(workflow, { ...options, journal, stateDir, writer, runId, interrupt }),
        );
      } catch (error) {
        if (hasCode(error, "journal_unusable", "ownership_lost")) throw error;
        const { code = "invalid_workflow" } = Object(error) as { code?: string };
        const message = `${messageOf(error)}\nOnce that is mended: espalier queue retry ${runId}`;
        await endInPlace({ journal, runId, writer }, { status: "failed", error: { code, message, refused: true } });
      } finally {
        await writer.release();
      }
    }),
  );
}
