import { existsSync, realpathSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { type MemoryPolicy, resolvePolicy } from "@espalier/memory-core";
import type { openSqliteMemoryStore } from "@espalier/memory-core/sqlite";
import { type CriticalExecutionPolicy, criticalExecutionPolicySchema } from "@espalier/trellis-ir";
import type { DriveOptions, ProofOptions, SolveProps } from "@espalier/trellis-runtime";
import { environmentShape, parseOrRefuse, projectRoot, proofOptionsShape } from "@espalier/trellis-runtime/internal";
import { z } from "zod";
import { CommandError } from "../command-error.js";
import { shellLine } from "../display/format.js";
import { type ForgeSettings, forgeSettings } from "../forge/settings.js";
import { type ConfiguredAgents, configuredAgentsSchema, namesIn, requireAgentName } from "./cast.js";
import { loadDefaultExport } from "./load-module.js";

const webAddress = z.url({ protocol: /^https?$/, error: "expected an http or https address" });
const command = z.string().regex(/\S/);
const notifySchema = z.union(
  [
    command,
    z.strictObject({ command }),
    z.strictObject({ url: webAddress, headers: z.record(z.string(), z.string()).optional() }),
  ],
  { error: "expected a shell command, the address of a webhook, or { url, headers }" },
);
export type Notify = z.output<typeof notifySchema>;

/** The default export of `espalier.config.ts`. Its commands and paths are relative to its own folder. */
export interface Config
  extends Pick<DriveOptions, "sandbox" | "include" | "timeoutMs" | "protectedPaths" | "setup" | "budget">,
    Partial<Pick<SolveProps, "approvePlans">>,
    ProofOptions {
  /** A role that is not given falls back to one that is. Default: the agent CLIs and API keys of this machine. */
  agents?: ConfiguredAgents;
  /** For a run whose input has none. */
  criticalExecutionPolicy?: CriticalExecutionPolicy;
  /** For `espalier run`, `espalier memory` and, if given, the built-in `trellis`. Default: on, in the project's own bank. */
  memory?: MemoryPolicy | false;
  /** An AI SDK embedding model, which adds semantic recall to the SQLite store. */
  embeddingModel?: Parameters<typeof openSqliteMemoryStore>[0]["embeddingModel"];
  /** A shell command or a webhook, which is called when a run ends or needs a person. */
  notify?: Notify;
  /** For a git remote whose URL does not lead to the web address of its GitHub or Gitea. */
  forge?: ForgeSettings;
}

/** Gives an editor the config's type. */
export function defineConfig(config: Config): Config {
  return config;
}

const configSchema = z.strictObject({
  agents: configuredAgentsSchema.optional(),
  ...proofOptionsShape,
  approvePlans: z.boolean().optional(),
  criticalExecutionPolicy: criticalExecutionPolicySchema.optional(),
  memory: z.custom<Config["memory"]>().optional(),
  embeddingModel: z
    .custom<Config["embeddingModel"]>(
      (model) => typeof Object(model).doEmbed === "function",
      "expected an AI SDK embedding model",
    )
    .optional(),
  notify: notifySchema.optional(),
  forge: forgeSettings.optional(),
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

/** The globs that pick the same files from a subfolder, whose names are `down`. From there, files above begin with `../`. */
function globSeenFrom(glob: string, down: readonly string[]): string[] {
  const not = glob.startsWith("!") ? "!" : "";
  const [first = "", ...rest] = glob.slice(not.length).split("/");
  const here = not + "../".repeat(down.length) + [first, ...rest].join("/");
  if (down.length === 0) return [here];
  if (first === "**") return [here, ...globSeenFrom(glob, down.slice(1)), ...globSeenFrom(not + rest.join("/"), down)];
  const enters = rest.length > 0 && (first === "*" || first === down[0]);
  return enters ? [here, ...globSeenFrom(not + rest.join("/"), down.slice(1))] : [here];
}

export const inFolder = (folder: string, command: string): string => `${shellLine(["cd", folder])}; ${command}`;

/** The config as seen from `cwd`, a subfolder of the config's own `home`. */
function seenFrom(config: Config, { cwd, home }: { cwd: string; home: string }): Config {
  const { checks, tests, setup, include, protectedPaths, criticalExecutionPolicy: policy } = config;
  const up = relative(cwd, home);
  const there = (command: string): string => inFolder(up, command);
  const rebase = (path: string): string => relative(cwd, join(home, path));
  const holdsCwd = (path: string): boolean => /^(\.\.\/?)*$/.test(path);
  const prefixes =
    policy?.allowedPathPrefixes
      .map(rebase)
      .flatMap((path) => (holdsCwd(path) ? "." : path.startsWith("../") ? [] : path)) ?? [];
  if (protectedPaths?.map(rebase).some(holdsCwd))
    throw new CommandError(`The config protects this folder. Run the command in ${home}.`);
  return {
    ...config,
    checks: checks?.map((check) =>
      typeof check === "string"
        ? there(check)
        : { run: there(check.run), report: check.report && join(up, check.report) },
    ),
    tests: tests?.flatMap((glob) => globSeenFrom(glob, relative(home, cwd).split("/"))),
    setup: typeof setup === "object" ? { install: there(setup.install) } : setup && there(setup),
    include: include?.map(rebase),
    protectedPaths: protectedPaths?.map(rebase),
    criticalExecutionPolicy: policy && prefixes.length > 0 ? { ...policy, allowedPathPrefixes: prefixes } : undefined,
  };
}

/** A `chosen` file stands in for the project's own, so its commands and paths are relative to that one's folder. */
export async function loadConfig(cwd: string, chosen?: string): Promise<Config> {
  const own = findConfig(cwd);
  const file = chosen ?? own;
  if (!file) return {};
  if (!existsSync(file)) throw new CommandError(`There is no config file ${file}.`);
  const loaded = await loadDefaultExport(file, cwd);
  if (loaded === undefined)
    throw new CommandError(`${file} has no default export. End it with: export default { ... }`);
  const config = parseOrRefuse(configSchema, loaded, { what: file, code: "invalid_options" });
  resolvePolicy(config.memory, { inherited: resolvePolicy({ bank: "any" }), place: `The memory in ${file}` });
  for (const name of namesIn(config)) await requireAgentName(name, `The agents in ${file}`);
  const here = realpathSync(cwd);
  const home = own ? dirname(own) : here;
  return here === home ? config : seenFrom(config, { cwd: here, home });
}

/** The settings that say how a run's commands and calls are run. */
export function environmentIn({ sandbox, include, timeoutMs, protectedPaths, setup }: Config): DriveOptions {
  return { sandbox, include, timeoutMs, protectedPaths, setup };
}
