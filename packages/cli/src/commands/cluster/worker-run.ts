import { type Assignment, type AssignmentResult, driveAssignment, type LoadedWorkflow } from "@espalier/cluster";
import type { MemoryStore } from "@espalier/memory-core";
import { type RunView, readRun } from "@espalier/trellis-runtime";
import { stateDirFor } from "@espalier/trellis-runtime/internal";
import { environmentIn, loadConfig, type Notify } from "../../project/config.js";
import { requireDatabase, withWritableJournal } from "../../project/journals.js";
import { launchOf, loadWorkflow } from "../../project/launch.js";
import { storeForRun } from "../../project/memory-store.js";
import { asChild } from "../child.js";

async function drive(assignment: Assignment, interrupt: AbortSignal): Promise<AssignmentResult> {
  const [url, cwd] = [requireDatabase("A worker"), process.cwd()];
  const stateDir = stateDirFor(cwd);
  let memoryStore: MemoryStore | undefined;
  let target: Notify | undefined;

  async function load({ run, dir }: { run: RunView; dir: string }): Promise<LoadedWorkflow> {
    process.chdir(dir);
    const config = await loadConfig(dir);
    target = Object(run.launch).kind === "trial" ? undefined : config.notify;
    const workflow =
      Object(run.launch).kind === "trial"
        ? await (await import("../experiment/load.js")).loadTrial(run, config, dir)
        : await loadWorkflow(launchOf(run), config, dir, cwd);
    memoryStore = await storeForRun({ config, stateDir });
    return { ...environmentIn(config), workflow, memoryStore, onEvent() {} };
  }

  try {
    const result = await driveAssignment(assignment, { url, cwd, stateDir, interrupt, load });
    if (target && !["stale", "interrupted"].includes(result.status)) {
      const report = await withWritableJournal(stateDir, (journal) => readRun(journal, assignment.runId)).catch(
        () => undefined,
      );
      // The run's own folder is gone by now.
      process.chdir(cwd);
      // The queue gives notice of its own runs, once they have their pull requests.
      if (report && !report.run.queue) await (await import("../../notify.js")).notify(target, report);
    }
    return result;
  } finally {
    await memoryStore?.close();
  }
}

/** The process in which a worker runs one run. It stops the run if the worker dies. */
export const workerRun = (): Promise<number> => asChild("worker", drive);
