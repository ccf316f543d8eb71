// Stops a run whose checks fail for want of something that no agent can supply.

import { relative } from "node:path";
import type { CheckResult } from "@espalier/proof";
import type { Workspace } from "@espalier/workspace";
import type { RunContext } from "../../engine/context.js";
import { EspalierError } from "../../errors.js";
import { isOptional, type Terms } from "../terms.js";
import { refusalFor, suspicionOf } from "./advice.js";
import { causesOf } from "./causes.js";
import { hostFactsFor, withSources } from "./host-facts.js";
import { symptomsOf } from "./symptoms.js";

/** A large suite that fails whole has the same few causes throughout. */
const MAX_SYMPTOMS = 300;

export const withheldFilesOf = async (workspace: Workspace): Promise<string[]> =>
  (await workspace.environment()).withheld.map(({ path }) => path);

/**
 * Throws `check_blocked` if the results show that the run's limits made them fail. Where that is only likely, or
 * `allowFailing` accepts it, it gives a notice. A result after those of the checks is that of a `setup` which failed.
 */
export async function diagnoseBaseline(
  run: RunContext,
  results: readonly CheckResult[],
  { checks, allowFailing }: Terms,
): Promise<string | undefined> {
  const setup = results[checks.length];
  const failed = setup ? [setup] : results.filter(({ passed }, at) => !passed && !isOptional(checks[at]));
  if (failed.length === 0) return undefined;
  const workspace = await run.files.workspace();
  const { dir } = workspace;
  const symptoms = failed.map((result) => withSources(symptomsOf(result).slice(-MAX_SYMPTOMS), dir));
  const sandbox = run.sandbox && setup ? { ...run.sandbox, network: true } : run.sandbox;
  const facts = await hostFactsFor(symptoms.flat(), { dir, sandbox, withheldFiles: await withheldFilesOf(workspace) });
  const causes = causesOf(symptoms.flat(), facts);
  const shown = causes.filter(({ line }) => line);
  if (shown.length === 0 || (allowFailing && !setup)) return causes.length > 0 ? suspicionOf(causes, run) : undefined;

  const blocked = failed.filter((_, at) => causesOf(symptoms[at] ?? [], facts).some(({ line }) => line));
  const commands = blocked.map(({ command }) => command);
  const refusal = refusalFor(commands, shown, { ...run, folder: relative(workspace.root, dir) });
  const otherwise = "\nIf the work is to mend these failures, or they lie outside the request, use --allow-failing.";
  throw new EspalierError("check_blocked", refusal + (setup ? "" : otherwise));
}
