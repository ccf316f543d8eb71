// What the page shows of the project. The config is read each time, so the page shows what a launch would get.

import { basename } from "node:path";
import { resolvePolicy } from "@espalier/memory-core";
import { commandOf, projectRoot } from "@espalier/trellis-runtime/internal";
import type { MemoryAccess, ProjectSettings, UiOptions } from "@espalier/ui";
import { type Config, loadConfig } from "../../project/config.js";
import { detectChecks } from "../../project/detect-checks.js";
import { launchFor, loadWorkflow } from "../../project/launch.js";
import { policyOf } from "../../project/memory-policy.js";
import { trellisDescription, trellisInput } from "../../project/trellis-workflow.js";
import { withMemory } from "../memory/session.js";
import { defaultCeiling } from "../solve/ceiling.js";

/** Agents are named and not made, so that runs can be read on a machine that has none. */
function settingsIn(config: Config): Omit<ProjectSettings, "name"> {
  const { agents, checks = [], criticalExecutionPolicy, approvePlans = false } = config;
  const ids = Object.entries(agents ?? {}).map(([role, chain]) => [
    role,
    [chain].flat().map((agent) => (typeof agent === "string" ? agent : agent.id)),
  ]);
  return {
    checks: checks.map(commandOf),
    agents: agents && Object.fromEntries(ids),
    criticalWork: criticalExecutionPolicy !== undefined,
    approvePlans,
  };
}

/** `name` is that of the workflow to launch, if any. */
export async function describe(name: string | undefined): Promise<Pick<UiOptions, "workflow" | "project">> {
  const cwd = process.cwd();
  const config = await loadConfig(cwd);
  const common = { name: basename(projectRoot(cwd)), budget: config.budget, ceiling: defaultCeiling(undefined) };
  const project = { ...common, ...settingsIn(config) };
  if (name === "trellis")
    return { workflow: { name, description: trellisDescription, input: trellisInput, view: "trellis" }, project };
  if (name !== undefined) return { workflow: await loadWorkflow(launchFor(name, {}), config, cwd), project: common };
  if (config.checks?.length) return { project };
  return { project: { ...project, checks: (await detectChecks(cwd)).map(({ run }) => run), checksFound: true } };
}

export const memory: MemoryAccess = {
  readPolicy: async () => resolvePolicy(await policyOf((await loadConfig(process.cwd())).memory, process.cwd())),
  withStore: (use) =>
    new Promise((resolve, reject) => {
      withMemory({}, ({ store }) => use(store).then(resolve)).catch(reject);
    }),
};
