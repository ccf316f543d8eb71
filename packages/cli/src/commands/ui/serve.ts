import { randomBytes } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { resolvePolicy } from "@espalier/memory-core";
import { openJournal, projectRoot, stateDirFor } from "@espalier/trellis-runtime";
import { type MemoryAccess, startUi, type UiOptions, type UiServer } from "@espalier/ui";
import { CommandError } from "../../command-error.js";
import { print, printNote, reserveStdout } from "../../display/terminal.js";
import { type Config, loadConfig } from "../../project/config.js";
import { requireDatabase } from "../../project/journals.js";
import { launchFor, loadWorkflow } from "../../project/launch.js";
import { trellisDescription, trellisInput } from "../../project/trellis-workflow.js";
import { withMemory } from "../memory/session.js";
import { commandActions } from "./actions.js";

const defaultPorts = Array.from({ length: 20 }, (_, index) => 7420 + index);

/** It is kept, so that bookmarks and open tabs outlive the server. */
function projectToken(stateDir: string): string {
  const file = join(stateDir, "ui-token");
  try {
    writeFileSync(file, randomBytes(24).toString("base64url"), { flag: "wx", mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  const token = readFileSync(file, "utf8").trim();
  if (/^[\w-]{32,}$/.test(token)) return token;
  throw new CommandError(`${file} is damaged. Delete it, and a new token is made.`);
}

/** The built-in workflow is described without its agents, so that runs can be read on a machine that has none. */
async function describe(name: string, config: Config): Promise<Pick<UiOptions, "workflow" | "project">> {
  const project = { name: basename(projectRoot(process.cwd())), budget: config.budget };
  if (name !== "trellis") return { workflow: await loadWorkflow(launchFor(name, {}), config, process.cwd()), project };
  const { agents, checks = [], criticalExecutionPolicy, approvePlans = false } = config;
  const ids = Object.entries(agents ?? {}).map(([role, chain]) => [role, [chain].flat().map(({ id }) => id)]);
  return {
    workflow: { name, description: trellisDescription, input: trellisInput, view: "trellis" },
    project: {
      ...project,
      checks,
      agents: agents && Object.fromEntries(ids),
      criticalWork: criticalExecutionPolicy !== undefined,
      approvePlans,
    },
  };
}

function memoryAccess(config: Config): MemoryAccess {
  return {
    policy: resolvePolicy(config.memory).config,
    withStore: (use) =>
      new Promise((resolve, reject) => {
        withMemory({}, ({ store }) => use(store).then(resolve)).catch(reject);
      }),
  };
}

async function listen(options: UiOptions, ports: readonly number[]): Promise<UiServer> {
  for (const port of ports) {
    try {
      return await startUi({ ...options, port });
    } catch (error) {
      if (!["EADDRINUSE", "EACCES"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
    }
  }
  throw new CommandError(`Port ${ports[0]} is taken or not allowed. Choose another with --port, or 0 for any.`);
}

export async function serve({
  workflow,
  port,
  detach,
}: {
  workflow: string;
  port?: number;
  detach?: boolean;
}): Promise<number> {
  reserveStdout();
  if (detach) requireDatabase("--detach");
  const config = await loadConfig(process.cwd());
  const described = await describe(workflow, config);
  const stateDir = stateDirFor(process.cwd());
  mkdirSync(stateDir, { recursive: true, mode: 0o700 });
  const journal = await openJournal(stateDir);
  try {
    const actions = commandActions({ workflow, journal, stateDir, toWorkers: detach });
    const options = { ...described, journal, stateDir, actions, memory: memoryAccess(config) };
    const server = await listen(
      { ...options, token: projectToken(stateDir) },
      port === undefined ? defaultPorts : [port],
    );
    const stopped = new Promise((stop) => {
      for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, stop);
    });
    print(server.url);
    printNote("Open that address, and keep it to yourself: it can start agents. Ctrl-C ends the server; runs go on.");
    await stopped;
    await server.close();
    return 0;
  } finally {
    await journal.close();
  }
}
