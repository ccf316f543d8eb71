import { existsSync, realpathSync } from "node:fs";
import { dirname, join, posix, relative } from "node:path";
import { type CriticalExecutionPolicy, criticalExecutionPolicySchema } from "@espalier/trellis-ir";
import {
  checksSchema,
  type DriveOptions,
  environmentShape,
  parseOrRefuse,
  projectRoot,
  type TrellisProps,
  trellisAgentsSchema,
} from "@espalier/trellis-runtime";
import { z } from "zod";
import { CommandError } from "../command-error.js";
import { shellLine } from "../display/format.js";
import { loadDefaultExport } from "./load-module.js";

/** The default export of `espalier.config.ts`. Its commands and paths are relative to its own folder. */
export interface Config
  extends Pick<DriveOptions, "sandbox" | "include" | "timeoutMs">,
    Partial<Pick<TrellisProps, "agents" | "checks" | "allowTestChanges">> {
  /** For a run whose input has none. */
  criticalExecutionPolicy?: CriticalExecutionPolicy;
}

/** Gives an editor the config's type. */
export function defineConfig(config: Config): Config {
  return config;
}

const configSchema = z.strictObject({
  agents: trellisAgentsSchema.optional(),
  checks: checksSchema.optional(),
  allowTestChanges: z.boolean().optional(),
  criticalExecutionPolicy: criticalExecutionPolicySchema.optional(),
  ...environmentShape,
});

const configNames = ["ts", "mts", "mjs", "js"].map((extension) => `espalier.config.${extension}`);

/** The nearest config at or above `cwd`, within the project. */
export function findConfig(cwd: string): string | undefined {
  const root = projectRoot(cwd);
  for (let dir = realpathSync(cwd); ; dir = dirname(dir)) {
    const found = configNames.map((name) => join(dir, name)).filter((file) => existsSync(file));
    if (found.length > 1) throw new CommandError(`${found.join(" and ")} are both configs. Keep one.`);
    if (found.length === 1 || dir === root) return found[0];
  }
}

/** The config as seen from a subfolder, from which `up` leads to the config's own. */
function seenFrom(config: Config, up: string): Config {
  const { checks, include, criticalExecutionPolicy } = config;
  if (criticalExecutionPolicy) {
    throw new CommandError(
      `The config's criticalExecutionPolicy names paths relative to ${up}. Run the command from there.`,
    );
  }
  return {
    ...config,
    checks: checks?.map((check) => `${shellLine(["cd", up])}; ${check}`),
    include: include?.map((path) => posix.join(up, path)),
  };
}

export async function loadConfig(cwd: string): Promise<Config> {
  const file = findConfig(cwd);
  if (!file) return {};
  const loaded = await loadDefaultExport(file, cwd);
  if (loaded === undefined)
    throw new CommandError(`${file} has no default export. End it with: export default { ... }`);
  const config = parseOrRefuse(configSchema, loaded, { what: file, code: "invalid_options" });
  const up = relative(realpathSync(cwd), dirname(file));
  return up === "" ? config : seenFrom(config, up);
}

export interface Cast {
  agents: TrellisProps["agents"];
  /** Where they come from, for people. */
  source: string;
}

/** The config's agents, or else those that this machine has. There is no fallback beyond that. */
export async function castFor(config: Config): Promise<Cast> {
  if (config.agents) return { agents: config.agents, source: "the config" };
  const { detectAgents, waysToGetAgents } = await import("@espalier/agents");
  const detected = await detectAgents({ env: process.env });
  if (!detected) throw new CommandError(waysToGetAgents);
  return detected;
}
