// A run of the checks that passed can serve a later run as its baseline. It never serves as a result, so whatever this
// fails to notice about the machine cannot make a change pass that fails.

import { statSync } from "node:fs";
import { hostname } from "node:os";
import { withoutSecrets } from "@espalier/workspace";
import type { RunContext } from "../engine/context.js";
import { hashOf } from "../hash.js";
import type { CheckRound } from "../journal/outputs.js";
import type { Observed } from "./observe.js";
import type { Terms } from "./terms.js";

type Files = NonNullable<CheckRound["files"]>;

interface Known extends Observed {
  startedAt: number;
}

const maxAgeMs = 24 * 60 * 60_000;
/** These differ between two commands in one shell. */
const passingVariables = /^(_|OLDPWD|SHLVL|ESPALIER_TAG_.*)$/;

async function keyOf(run: RunContext, { checks, tests }: Terms, tree: string): Promise<string> {
  const { started, sandbox, include, timeoutMs, setup } = run;
  const { id } = await (await run.files.workspace()).environment();
  const given = withoutSecrets(process.env, sandbox ? sandbox.env : []);
  const variables = Object.entries(given).filter(([name]) => !passingVariables.test(name));
  // Installing or upgrading a program changes its folder.
  const programs = (process.env.PATH ?? "").split(":").map((dir) => modifiedAt(dir));
  const machine = [hostname(), variables.sort(), programs, id];
  return hashOf(["baseline", tree, checks, tests, started.cwd, sandbox, include, timeoutMs, setup, machine], 64);
}

function modifiedAt(path: string): number | undefined {
  try {
    return statSync(path).mtimeMs;
  } catch {
    return undefined;
  }
}

export async function readKnownBaseline(run: RunContext, terms: Terms, files: Files): Promise<Observed | undefined> {
  const known = (await run.cache.readCache(await keyOf(run, terms, files.tree))) as Known | undefined;
  if (!known || Date.now() - known.startedAt > maxAgeMs) return undefined;
  return { checks: known.checks, wrote: known.wrote, outputs: known.outputs, reused: true };
}

export async function keepIfPassed(run: RunContext, terms: Terms, files: Files, known: Known): Promise<void> {
  if (!known.otherDependencies && known.checks.every(({ passed }) => passed))
    await run.cache.writeCache(await keyOf(run, terms, files.tree), known);
}
