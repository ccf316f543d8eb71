import { relative, resolve } from "node:path";
import { type Cluster, type Instructions, openCluster } from "@espalier/cluster";
import type { CodeOptions, DetachOptions, RunView, StoredEvent, Workflow } from "@espalier/trellis-runtime";
import { folderOf, replaceCode } from "@espalier/trellis-runtime/internal";
import { warningsIn } from "@espalier/trellis-runtime/projection";
import { print, printJson, printNote, printWarning } from "../../display/terminal.js";
import { type Config, findConfig } from "../../project/config.js";
import { requireDatabase, type Store } from "../../project/journals.js";
import { type Launch, launchOf, loadWorkflow, withStandIns } from "../../project/launch.js";
import { watch } from "../foreground.js";

export async function withCluster<Result>(use: (cluster: Cluster) => Promise<Result>): Promise<Result> {
  const cluster = await openCluster({ url: requireDatabase("Running on workers") });
  try {
    return await use(cluster);
  } finally {
    await cluster.close();
  }
}

/** The launch as a worker reads it, and the files without which it would run something else. */
export function forWorkers(launch: Launch | { file: string }, cwd: string): { launch: unknown; requires: string[] } {
  const local = (file: string): string => relative(cwd, resolve(cwd, file));
  const files = [findConfig(cwd), "file" in launch ? launch.file : undefined];
  return {
    launch: "file" in launch ? { ...launch, file: local(launch.file) } : launch,
    requires: files.flatMap((file) => (file ? local(file) : [])),
  };
}

function announce(runId: string, json: boolean | undefined): number {
  if (json) printJson({ runId, status: "running", output: null });
  else print(runId);
  printNote(`A worker will take it. Watch it with: espalier logs ${runId} --follow`);
  return 0;
}

type Submission = DetachOptions & { launch: Launch; config: Config; cwd: string; json?: boolean };

export async function submit({ launch, config, ...options }: Submission): Promise<number> {
  return submitWorkflow(await loadWorkflow(...withStandIns(launch, config), options.cwd), { ...options, launch });
}

export function submitWorkflow(
  workflow: Workflow,
  { launch, json, ...options }: Omit<Submission, "config">,
): Promise<number> {
  const packed = { ...options, ...forWorkers(launch, options.cwd) };
  return withCluster(async (cluster) => {
    const runId = await cluster.submit(workflow, packed);
    for (const warning of (await cluster.journal.read(runId)).flatMap(warningsIn)) printWarning(warning);
    return announce(runId, json);
  });
}

interface ResumeOnWorkersOptions extends Instructions, Pick<CodeOptions, "uncommitted"> {
  /** All that the journal holds of the run. */
  earlier: StoredEvent[];
  detach?: boolean;
  json?: boolean;
}

/** Gives a detached run back to the workers and, unless told not to, shows it to its end. */
export async function resumeOnWorkers(store: Store, run: RunView, options: ResumeOnWorkersOptions): Promise<number> {
  const { earlier, detach, json, uncommitted, ...instructions } = options;
  const { runId } = run;
  if (instructions.acceptChanges && (await store.journal.get(runId))?.status !== "running") {
    const { requires } = forWorkers(launchOf(run), folderOf(run, store));
    await replaceCode(runId, { ...store, uncommitted, requires });
  }
  await withCluster((cluster) => cluster.resume(runId, instructions));
  if (detach) return announce(runId, json);
  printNote("A worker will take it. Ctrl-C stops the watching, and not the run.");
  return watch(store.journal, earlier, { json });
}
