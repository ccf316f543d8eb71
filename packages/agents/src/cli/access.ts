// What a CLI's own sandbox has to give its commands and to keep from them, in terms that fit both CLIs.

import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { SandboxSetting } from "@espalier/tool-context";
import {
  copyRegistrySettings,
  credentialPaths,
  hostServicePaths,
  isWithin,
  outermost,
  type PrivatePaths,
  privatePaths,
  relayPorts,
  type View,
  withoutSecrets,
  withWritableFolders,
  worktreeEnvironment,
} from "@espalier/workspace";
import type { Environment } from "../options.js";
import { homeOf, namedVariables } from "./environment.js";
import { existing, type Place, type PlaceTerms, placeFor } from "./place.js";
import { quote } from "./shell.js";

export interface Access extends PrivatePaths {
  place: Place;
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

export interface AccessTerms extends PlaceTerms {
  sandbox: SandboxSetting;
  /** Whether the CLI's commands have a network of their own even when the network is allowed. */
  alwaysProxied: boolean;
  /** Whether the CLI can run no command here unless Unix sockets are allowed. */
  needsUnixSockets?(): Promise<boolean>;
}

/** At the checkout's path the worktree covers all that is private there, so nothing in it needs hiding. */
function readLimits(terms: AccessTerms, { view, unixSockets }: { view: View; unixSockets: boolean }): PrivatePaths {
  const { cli, login, worktree } = terms;
  const { command, env } = cli;
  const project = privatePaths({ cwd: worktree.dir, env, programs: [command], inView: view.dir !== worktree.dir });
  const services = unixSockets ? hostServicePaths(env) : { hidden: [], revealed: [] };
  const credentials = [
    ...login.kept,
    login.token,
    ...credentialPaths(homeOf(env), env),
    ...credentialPaths(homedir(), process.env),
  ];
  const hidden = [...existing(credentials), ...project.hidden, ...services.hidden];
  return {
    ...project,
    hidden: outermost(hidden.filter((path) => !isWithin(view.root, path))),
    revealed: [...project.revealed.filter((path) => realpathSync(path) === path), ...services.revealed],
  };
}

/** The variables that let common tools work in a CLI's sandbox. It writes the files that they name in `temp`. */
async function toolVariables(
  env: Environment,
  { view, temp, network }: { view: View; temp: string; network: boolean },
): Promise<Environment> {
  const harmless = withoutSecrets(env);
  const adapted = Object.entries(await withWritableFolders(harmless, { view, temp }));
  const javaOptions = `${harmless.JAVA_TOOL_OPTIONS ?? ""} "-Djava.io.tmpdir=${temp}"`.trim();
  return {
    // Java ignores TMPDIR, and without an overlay a CLI's sandbox leaves /tmp read-only.
    ...(!view.disposable.includes("/tmp") && { JAVA_TOOL_OPTIONS: javaOptions }),
    ...Object.fromEntries(adapted.filter(([name, value]) => value !== harmless[name])),
    ...(!network && view.offline),
    ...(await copyRegistrySettings(env, temp, { network })),
  };
}

/** Runs `use` while the named ports are relayed. Without a sandbox there are no limits to give it. */
export async function withAccess<T>(terms: AccessTerms, use: (access: Access | undefined) => Promise<T>): Promise<T> {
  const { sandbox, cli, scratch, worktree } = terms;
  if (sandbox === false) return use(undefined);
  const { network } = sandbox;
  const onLinux = process.platform === "linux";
  const hasOwnNetwork = onLinux && (terms.alwaysProxied || !network);
  const place = await placeFor(terms);
  const { view } = place;
  const env = view.dir === worktree.dir ? worktreeEnvironment(worktree.dir, cli.env) : cli.env;
  const relay = await relayPorts((hasOwnNetwork && sandbox.ports) || [], join(scratch.temp, ".ports"));
  try {
    // No socket of the host answers through an overlay, not even one that is made during the call.
    const isWanted = view.disposable.includes("/tmp") || !hasOwnNetwork || relay !== undefined;
    const unixSockets = onLinux && (isWanted || (await terms.needsUnixSockets?.()) === true);
    const { hidden, revealed, objects } = readLimits(terms, { view, unixSockets });
    const opener = relay?.wrap({ command: "/bin/sh", args: ["-c", ":"] });
    const harmless = withoutSecrets(env, namedVariables(sandbox));
    return await use({
      ...{ hidden, objects, network, unixSockets },
      revealed: revealed.filter((path) => !isWithin(view.root, path)),
      place: { ...place, readOnly: [...place.readOnly, ...revealed] },
      writable: [scratch.temp, ...view.disposable.filter((path) => !hidden.some((top) => isWithin(top, path)))],
      variables: {
        ...Object.fromEntries(Object.keys(place.own).map((name) => [name, harmless[name]])),
        ...(await toolVariables(env, { view, temp: scratch.temp, network })),
      },
      openPorts: opener && [opener.command, ...opener.args].map(quote).join(" "),
    });
  } finally {
    await relay?.close();
  }
}
