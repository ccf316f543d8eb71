// Makes a run of a request, for `run`, `queue add` and `watch`.

import {
  type Budget,
  type Check,
  type RunOptions,
  type SolveTerms,
  solveWorkflow,
  type Workflow,
} from "@espalier/trellis-runtime";
import { concurrencyFor, distinctChecks, type RunPlan, stateDirFor } from "@espalier/trellis-runtime/internal";
import type { Command } from "commander";
import { CommandError } from "../../command-error.js";
import { oneLine, printNote } from "../../display/terminal.js";
import type { Config } from "../../project/config.js";
import { requireChecks } from "../../project/detect-checks.js";
import { type Launch, solveLaunchFor, solveTermsOf, withStandIns } from "../../project/launch.js";
import type { Origin } from "../../pull/origin.js";
import { announceBudget, checksLine, ladderOf, readWords, requireShort, type SolveFlags } from "./start.js";

/** All that the flags and the project say about a run, whatever its request. */
export interface RequestTerms {
  cwd: string;
  launch: Launch;
  /** Those that were detected. */
  checks: Check[];
  ladder: ReturnType<typeof ladderOf>;
  solveTerms: SolveTerms;
  budget: Budget;
  include: Config["include"];
}

/** It prints what it has found. `forWorkers` says that other agents than those of this machine may do the work. */
export async function requestTerms(
  flags: SolveFlags,
  { config, cwd, forWorkers, each }: { config: Config; cwd: string; forWorkers?: boolean; each?: boolean },
): Promise<RequestTerms> {
  const [ladder, launch] = [ladderOf(flags), solveLaunchFor(flags)];
  const named = distinctChecks([...(config.checks ?? []), ...(launch.checks ?? [])]);
  const checks = named.length > 0 ? [] : await requireChecks(cwd);
  printNote(checksLine([...named, ...checks]));
  const solveTerms = await (forWorkers ? solveTermsOf(...withStandIns(launch, config)) : solveTermsOf(launch, config));
  const budget = announceBudget(flags, config, { cast: forWorkers ? undefined : solveTerms, each });
  return { cwd, launch, checks, ladder, solveTerms, budget, include: config.include };
}

export interface Request extends Pick<RunOptions, "runId" | "revision" | "journal" | "stateDir"> {
  prompt: string;
  origin: Origin;
}

export function planRequest(terms: RequestTerms, { prompt, origin, ...options }: Request): RunPlan {
  const { cwd, launch, checks, ladder, solveTerms, budget, include } = terms;
  return {
    workflow: solveWorkflow(solveTerms) as Workflow,
    options: {
      ...{ ...options, cwd, budget, include },
      input: { prompt, checks, ...ladder },
      maxConcurrency: concurrencyFor(ladder.rivals),
      launch: { ...launch, ...origin },
    },
  };
}

/** The request of a command line. With `--issue` or `--pr` it asks the host, so a wrong token costs nothing. */
export async function readRequest(
  given: string | undefined,
  { flags, command, config }: { flags: SolveFlags; command: Command; config: Config },
): Promise<Request> {
  const { issue: number, pr, runId } = flags;
  if (flags.base !== undefined && !pr) throw new CommandError("--base is for --pr. Give both, or neither.");
  const hasWords = number === undefined || given !== undefined || flags.file !== undefined;
  const words = hasWords ? await readWords(given, { what: "request", flags, command }) : "";
  if (number === undefined && !pr) return { prompt: words, runId, origin: {} };
  const [{ openHost, fetchBase }, { issueRequest }] = await Promise.all([
    import("../../pull/host.js"),
    import("../../pull/issue-request.js"),
  ]);
  const cwd = process.cwd();
  const host = await openHost({ cwd, stateDir: stateDirFor(cwd), config });
  const ofIssue = number !== undefined && issueRequest(number, await host.forge.issue(number));
  const prompt = requireShort([ofIssue, words].filter(Boolean).join("\n\n"), "request");
  const issue = number === undefined ? undefined : { number };
  if (!pr) return { prompt, runId, origin: { issue } };
  const defaultBranch = await host.forge.defaultBranch();
  const base = flags.base ?? defaultBranch;
  const revision = await fetchBase(await host.branches(), base);
  printNote(
    `Base: ${oneLine(base)} of ${host.forge.repository}, at ${revision.slice(0, 10)}. Work that is not pushed there plays no part.`,
  );
  return { prompt, runId, revision, origin: { issue, pr: { base } } };
}
