// What a CLI's own sandbox has to give its commands and to keep from them, in terms that fit both CLIs.

import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { SandboxSetting } from "@espalier/tool-context";
import {
  copyRegistrySettings,
  credentialPaths,
  hostServicePaths,
  isWithin,
  type PrivatePaths,
  privatePaths,
  relayPorts,
  withoutSecrets,
  withPrivateTemp,
} from "@espalier/workspace";
import type { Environment } from "../options.js";
import type { Worktree } from "../request.js";
import { homeOf } from "./environment.js";
import type { Cli, Scratch } from "./run.js";
import { quote } from "./shell.js";

export interface Access extends PrivatePaths {
  network: boolean;
  /** The folders in which commands may write, besides the worktree. */
  writable: string[];
  /** Whether commands on Linux may use Unix sockets. Neither CLI can allow only some, so the host's are then hidden. */
  unixSockets: boolean;
  /** How the environment of commands differs from the CLI's. Undefined unsets. */
  variables: Environment;
  /** A shell command that makes the named ports answer. It has to run in each command's sandbox, before the command. */
  openPorts: string | undefined;
}

export interface AccessTerms {
  sandbox: SandboxSetting;
  cli: Cli;
  scratch: Scratch;
  worktree: Worktree;
  /** Whether the CLI's commands have a network of their own even when the network is allowed. */
  alwaysProxied: boolean;
  /** Whether the CLI can run no command here unless Unix sockets are allowed. */
  needsUnixSockets?: boolean;
}

const outermost = (paths: readonly string[]): string[] =>
  [...new Set(paths)].filter((path) => !paths.some((other) => other !== path && isWithin(other, path)));

/** The real paths of the credential files and folders that exist. */
function existingCredentials(env: Environment): string[] {
  const listed = [...credentialPaths(homeOf(env), env), ...credentialPaths(homedir(), process.env)];
  return listed.filter((path) => existsSync(path)).map((path) => realpathSync(path));
}

function readLimits({ cli: { command, env }, worktree }: AccessTerms, unixSockets: boolean): PrivatePaths {
  const project = privatePaths({ cwd: worktree.dir, env, programs: [command] });
  const services = unixSockets ? hostServicePaths(env) : { hidden: [], revealed: [] };
  const sockets = services.hidden.filter((path) => !isWithin(worktree.root, path));
  return {
    ...project,
    hidden: outermost([...existingCredentials(env), ...project.hidden, ...sockets]),
    revealed: [...project.revealed.filter((path) => realpathSync(path) === path), ...services.revealed],
  };
}

/** The variables that let common tools work in a CLI's sandbox. It writes the files that they name in `temp`. */
async function toolVariables(env: Environment, temp: string, sandbox: { network: boolean }): Promise<Environment> {
  const harmless = withoutSecrets(env);
  const moved = Object.entries(await withPrivateTemp(harmless, temp)).filter(([name, to]) => to !== harmless[name]);
  return {
    // Java ignores TMPDIR, and a CLI's sandbox leaves /tmp read-only.
    JAVA_TOOL_OPTIONS: `${harmless.JAVA_TOOL_OPTIONS ?? ""} "-Djava.io.tmpdir=${temp}"`.trim(),
    ...Object.fromEntries(moved),
    ...(await copyRegistrySettings(env, temp, sandbox)),
  };
}

/** Runs `use` while the named ports are relayed. Without a sandbox there are no limits to give it. */
export async function withAccess<T>(terms: AccessTerms, use: (access: Access | undefined) => Promise<T>): Promise<T> {
  const { sandbox, cli, scratch } = terms;
  if (sandbox === false) return use(undefined);
  const onLinux = process.platform === "linux";
  const hasOwnNetwork = onLinux && (terms.alwaysProxied || !sandbox.network);
  const relay = await relayPorts((hasOwnNetwork && sandbox.ports) || [], join(scratch.temp, ".ports"));
  try {
    const unixSockets = onLinux && (!hasOwnNetwork || relay !== undefined || terms.needsUnixSockets === true);
    const opener = relay?.wrap({ command: "/bin/sh", args: ["-c", ":"] });
    return await use({
      ...readLimits(terms, unixSockets),
      network: sandbox.network,
      writable: [scratch.temp],
      unixSockets,
      variables: await toolVariables(cli.env, scratch.temp, sandbox),
      openPorts: opener && [opener.command, ...opener.args].map(quote).join(" "),
    });
  } finally {
    await relay?.close();
  }
}
