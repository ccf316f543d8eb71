// Looks at the machine for the things that failing checks name. It connects to no service and changes nothing.

import { lookup } from "node:dns/promises";
import { accessSync, constants, readFileSync, type Stats, statSync } from "node:fs";
import { homedir, networkInterfaces } from "node:os";
import { dirname, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { parseEnv } from "node:util";
import type { SandboxSetting } from "@espalier/tool-context";
import { credentialPaths, hostPorts, isDotenv, isWithin, withheldNames } from "@espalier/workspace";
import type { HostFacts, Variable } from "./causes.js";
import { hostsIn, linesWith, NO_RESOLVER, pathsIn, portsIn, type Symptom, UNKNOWN_HOST } from "./symptoms.js";

export interface Place {
  /** The run's folder in the checkout. */
  dir: string;
  sandbox: SandboxSetting;
  withheldFiles: readonly string[];
}

const LARGEST_TEXT_BYTES = 256 * 1024;
const MAX_PATHS = 500;
const MAX_HOSTS = 5;
const LOOKUP_MS = 3000;
/** These names are reserved, so no resolver need be asked. */
const NO_SUCH_HOST = /\.(invalid|test|example|localhost)$/i;

function statOf(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

function textOf(file: string): string {
  const stats = statOf(file);
  try {
    return stats?.isFile() && stats.size <= LARGEST_TEXT_BYTES ? readFileSync(file, "utf8") : "";
  } catch {
    return "";
  }
}

function isWritable(path: string): boolean {
  if (!statOf(path)) return path !== "/" && isWritable(dirname(path));
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function variablesAt({ dir, sandbox, withheldFiles }: Place): Variable[] {
  const withheld = withheldNames(process.env, sandbox ? sandbox.env : []);
  const portsOf = (name: string, value = ""): number[] =>
    portsIn(/^(PG|\w+_)PORT$/.test(name) ? `port=${value}` : value);
  const inFiles = withheldFiles.filter(isDotenv).flatMap((file) =>
    Object.entries(parseEnv(textOf(resolve(dir, file))) as Record<string, string>)
      .filter(([name, value]) => value !== "" && !(name in process.env))
      .map(([name, value]) => ({ name, withheld: true, file, ports: portsOf(name, value) })),
  );
  const inEnvironment = Object.entries(process.env).map(([name, value]) => ({
    name,
    withheld: withheld.includes(name),
    ports: portsOf(name, value),
  }));
  return [...inEnvironment, ...inFiles];
}

async function knownAmong(hosts: readonly string[]): Promise<string[]> {
  const asked = hosts.filter((host) => !NO_SUCH_HOST.test(host)).slice(0, MAX_HOSTS);
  const answers = await Promise.all(
    asked.map((host) => Promise.race([lookup(host), setTimeout(LOOKUP_MS, null, { ref: false })]).catch(() => null)),
  );
  return asked.filter((_, at) => answers[at]);
}

/** The symptoms, each with the text of its test's file as the checkout has it. */
export function withSources(symptoms: readonly Symptom[], dir: string): Symptom[] {
  const files = new Set(symptoms.flatMap(({ file }) => file ?? []));
  const sources = new Map([...files].map((file) => [file, textOf(resolve(dir, file))]));
  return symptoms.map((symptom) => ({ ...symptom, source: sources.get(symptom.file ?? "") }));
}

/** Host names in the symptoms go to the resolver, so they must come from the user's own code, and not from an agent's. */
export async function hostFactsFor(symptoms: readonly Symptom[], place: Place): Promise<HostFacts> {
  const { dir, sandbox } = place;
  const joined = (field: "message" | "source" | "output"): string =>
    [...new Set(symptoms.map((symptom) => symptom[field] ?? ""))].join("\n");
  const online = Object.values(networkInterfaces()).some((addresses) => addresses?.some(({ internal }) => !internal));
  const failedLookups = linesWith(`${joined("message")}\n${joined("output")}`, NO_RESOLVER, UNKNOWN_HOST);
  const hosts = online && sandbox && !sandbox.network ? hostsIn(failedLookups.join("\n")) : [];
  const paths = pathsIn(`${joined("message")}\n${joined("source")}`)
    .filter((path) => /^(\.\.)?\/\.?\w/.test(path))
    .slice(0, MAX_PATHS);
  const credentials = credentialPaths(homedir(), process.env);
  const isHidden = (path: string): boolean =>
    statOf(path)?.isSocket() || (statOf(path) !== undefined && credentials.some((folder) => isWithin(folder, path)));
  const [listening, knownHosts] = await Promise.all([hostPorts(), knownAmong(hosts)]);
  return {
    ...place,
    platform: process.platform,
    listening,
    online,
    knownHosts,
    writable: paths.filter((path) => isWritable(resolve(dir, path))),
    hidden: paths.filter((path) => isHidden(resolve(dir, path))),
    variables: variablesAt(place),
  };
}
