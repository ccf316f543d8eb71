import { json } from "node:stream/consumers";
import { type Assignment, driveAssignment, type LoadedWorkflow } from "@espalier/cluster";
import type { MemoryStore } from "@espalier/memory-core";
import type { RunView } from "@espalier/trellis-runtime";
import { messageOf, stateDirFor } from "@espalier/trellis-runtime/internal";
import { CommandError } from "../../command-error.js";
import { environmentIn, loadConfig } from "../../project/config.js";
import { requireDatabase } from "../../project/journals.js";
import { launchOf, loadWorkflow } from "../../project/launch.js";
import { storeForRun } from "../../project/memory-store.js";
import { interruption } from "../foreground.js";
import type { ChildMessage } from "./child.js";

/** The process in which a worker runs one run. It stops the run if the worker dies. */
export async function workerRun(): Promise<number> {
  if (!process.send) throw new CommandError('Only a worker runs this. Use "espalier worker".');
  const orphaned = new AbortController();
  process.on("disconnect", () => orphaned.abort());
  if (!process.connected) return 1;
  const interrupt = AbortSignal.any([interruption(), orphaned.signal]);
  const [url, cwd] = [requireDatabase("A worker"), process.cwd()];
  const stateDir = stateDirFor(cwd);
  let memoryStore: MemoryStore | undefined;

  async function load({ run, dir }: { run: RunView; dir: string }): Promise<LoadedWorkflow> {
    process.chdir(dir);
    const config = await loadConfig(dir);
    const workflow =
      Object(run.launch).kind === "trial"
        ? await (await import("../experiment/load.js")).loadTrial(run, config, dir)
        : await loadWorkflow(launchOf(run), config, dir);
    memoryStore = await storeForRun({ config, stateDir });
    return { ...environmentIn(config), workflow, memoryStore, onEvent() {} };
  }

  const assignment = (await json(process.stdin)) as Assignment;
  const message: ChildMessage = await driveAssignment(assignment, { url, cwd, stateDir, interrupt, load }).then(
    (result) => ({ result }),
    (error: unknown) => ({ lost: messageOf(error) }),
  );
  await new Promise((sent) => process.send?.(message, undefined, {}, sent));
  await memoryStore?.close();
  return 0;
}
