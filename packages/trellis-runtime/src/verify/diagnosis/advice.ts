// Says what a check was denied, and writes the config line that grants it.

import type { SandboxSetting } from "@espalier/tool-context";
import { shorten } from "@espalier/trellis-ir";
import { lowestNamedPort } from "../../schemas.js";
import type { Cause, Need } from "./causes.js";

export interface Granted {
  sandbox: SandboxSetting;
  include: readonly string[];
}

const listOf = (values: readonly (string | number)[]): string =>
  `[${[...new Set(values)].map((value) => JSON.stringify(value)).join(", ")}]`;

function sandboxEntry(needs: readonly Need[], sandbox: SandboxSetting): string | undefined {
  if (needs.every(({ kind }) => kind === "file")) return undefined;
  if (needs.some(({ kind }) => kind === "read_only" || kind === "hidden")) return "sandbox: false";
  // Only a sandbox takes the names of variables, so `false` gives way to the widest one.
  const had = sandbox || { network: true };
  const ports = [...(had.ports ?? []), ...needs.flatMap((need) => (need.kind === "port" ? need.port : []))];
  const env = [...(had.env ?? []), ...needs.flatMap((need) => (need.kind === "variable" ? need.name : []))];
  const network =
    had.network || needs.some(({ kind }) => kind === "network") || ports.some((port) => port < lowestNamedPort);
  const fields = [
    network ? "network: true" : ports.length > 0 && `ports: ${listOf(ports)}`,
    env.length > 0 && `env: ${listOf(env)}`,
  ];
  return `sandbox: { ${fields.filter(Boolean).join(", ")} }`;
}

/** The entries of the config that meet these needs, and keep what is granted already. */
export function configLine(needs: readonly Need[], { sandbox, include }: Granted): string {
  const files = needs.flatMap((need) => (need.kind === "file" ? need.path : []));
  const entries = [sandboxEntry(needs, sandbox), files.length > 0 && `include: ${listOf([...include, ...files])}`];
  return `${entries.filter(Boolean).join(", ")},`;
}

export function describeNeed(need: Need): string {
  switch (need.kind) {
    case "network":
      return "The sandbox has no network.";
    case "port":
      return `A service listens on port ${need.port} of this machine, and the sandbox does not let it through.`;
    case "variable":
      return `The variable ${need.name} looks secret, so it is withheld.`;
    case "file":
      return `The file ${need.path}${need.variable ? `, which sets ${need.variable},` : ""} looks secret or is very large, so it is withheld.`;
    case "read_only":
      return `${need.path} is read-only in the sandbox.`;
    case "hidden":
      return `${need.path} is a credential or a socket, so the sandbox hides it.`;
  }
}

/** The config line, and what to know before using it. `folder` is the run's, below the top of the repository. */
export function remedyFor(needs: readonly Need[], granted: Granted & { folder: string }): string[] {
  const line = configLine(needs, granted);
  return [
    'Put this line in espalier.config.ts, in place of any settings of the same name ("espalier init" writes that file):',
    `  ${line}`,
    line.includes("include: ") &&
      granted.folder !== "" &&
      `Its paths start at ${granted.folder}. Correct them if the config is in another folder.`,
    needs.some(({ kind }) => kind === "network") &&
      "If the check only downloads its dependencies, run it once by hand instead: a run uses your caches.",
    line.startsWith("sandbox: false")
      ? "Agents' commands then run with all your rights. It is safer to have the check use the project's folder or a temporary one."
      : "Agents get what the checks get.",
  ].filter((part) => typeof part === "string");
}

export function refusalFor(
  commands: readonly string[],
  causes: readonly Cause[],
  granted: Granted & { folder: string },
): string {
  const evidence = causes
    .slice(0, 10)
    .flatMap((cause) => [`  ${describeNeed(cause)}`, `    ${shorten(cause.line ?? "", 200)}`]);
  const names = commands.map((command) => JSON.stringify(command)).join(" and ");
  return [
    `${names} cannot pass in a run, for want of something that this machine has.`,
    ...evidence,
    ...remedyFor(causes, granted),
  ].join("\n");
}

/** For a run that goes on. */
export function suspicionOf(causes: readonly Cause[], granted: Granted): string {
  const needs = causes.slice(0, 5).map(describeNeed).join(" ");
  return `The run's limits may be why. ${needs} "espalier doctor --compare" tells, and this config line lifts them: ${configLine(causes, granted)}`;
}
