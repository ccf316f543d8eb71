import type { RunView, Workflow } from "@espalier/trellis-runtime";
import { type Config, loadConfig } from "./config.js";
import { type Launch, launchOf, loadWorkflow, withoutNames } from "./launch.js";
import { enterRunFolder } from "./run-folder.js";

/** Loads a run's config and workflow as they are now, in the run's folder. */
export async function reload(
  run: RunView,
  { stateDir, configFile }: { stateDir: string; configFile?: string },
): Promise<{ config: Config; workflow: Workflow; launch: Launch }> {
  const found = launchOf(run);
  const { cwd, locate } = enterRunFolder(run, stateDir);
  const stored = {
    ...found,
    ...(found.kind === "file" && { file: locate(found.file) }),
    config: configFile ?? (found.config && locate(found.config)),
  };
  const config = await loadConfig(cwd, stored.config);
  // A fork is given a config with agents so that they take over.
  const launch = configFile && config.agents ? withoutNames(stored) : stored;
  return { config, launch, workflow: await loadWorkflow(launch, config, cwd) };
}
