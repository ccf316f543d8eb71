// A program of the user's choice, which runs whole inside Espalier's sandbox.

import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import type { SandboxSetting } from "@espalier/tool-context";
import type { Confinement } from "@espalier/workspace";
import { z } from "zod";
import { setupError } from "../failures.js";
import { type Environment, environment, text } from "../options.js";
import { requireProgram } from "../programs.js";
import type { ServedTools } from "../tools/serve.js";
import { homeOf, inheritEnvironment } from "./environment.js";

export interface ProgramOptions {
  /** A program on PATH, or a path from this process's folder. No shell reads it. */
  command: string;
  args?: readonly string[];
  /** Default: the program's name, with a hash of the arguments. */
  id?: string;
  /** Added to this process's environment. Undefined unsets a variable. */
  env?: Environment;
  /** What it may write to besides the worktree, such as its login folder. Absolute, or starting with `~/`. */
  writable?: readonly string[];
  /**
   * With false it is held to the sandbox's network, so only the named ports and the task's tools answer. With true it has
   * the whole network. Default: true, but it must be given when the sandbox names ports.
   */
  network?: boolean;
}

export const programShape = {
  command: text,
  args: z.array(z.string()).optional(),
  id: text.optional(),
  env: environment.optional(),
  writable: z.array(z.string().regex(/^~?\//, "must be absolute or start with ~/")).optional(),
  network: z.boolean().optional(),
};

/** The program's name, with a hash of the arguments. */
export function programName({ command, args = [] }: ProgramOptions): string {
  const hash = createHash("sha256").update(JSON.stringify(args)).digest("hex").slice(0, 8);
  return `${basename(command)}${args.length > 0 ? `:${hash}` : ""}`;
}

export function locateProgram(options: ProgramOptions): { command: string; env: Environment; writable: string[] } {
  const env = inheritEnvironment({ overrides: options.env });
  const command = requireProgram(options.command, { env, fix: "Install it, or correct the agent's command." });
  const writable = (options.writable ?? []).map((path) => (path[0] === "~" ? join(homeOf(env), path.slice(1)) : path));
  const missing = writable.find((path) => !existsSync(path));
  if (missing) throw setupError(`${missing} does not exist. Create it, or take it out of the agent's "writable".`);
  return { command, env, writable };
}

/** Naming ports promises that no other answers, which cannot hold for a program that has the whole network. */
export function requireNetworkChoice(
  { id, factory }: { id: string; factory: string },
  { network }: ProgramOptions,
  sandbox: SandboxSetting,
): void {
  if (network !== undefined || !sandbox || sandbox.network || !sandbox.ports?.length) return;
  throw setupError(
    `The sandbox allows only the ports ${sandbox.ports.join(", ")}, but ${id} would have the whole network. Give ` +
      `${factory} "network: false" to hold it to those ports, or "network: true" if it needs the network for its model.`,
  );
}

/** What the program can reach. */
export const programAccess = (
  { network }: ProgramOptions,
  { sandbox, tools }: { sandbox: Exclude<SandboxSetting, false>; tools: ServedTools | undefined },
): Pick<Confinement, "network" | "ports"> => ({
  network: sandbox.network || network !== false,
  ports: [...(sandbox.ports ?? []), ...(tools ? [Number(new URL(tools.url).port)] : [])],
});
