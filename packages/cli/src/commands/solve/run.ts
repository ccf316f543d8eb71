import { type Check, runWorkflow, solveWorkflow } from "@espalier/trellis-runtime";
import { concurrencyFor, stateDirFor } from "@espalier/trellis-runtime/internal";
import type { Command } from "commander";
import { CommandError } from "../../command-error.js";
import { printNote, reserveStdout } from "../../display/terminal.js";
import { loadConfig } from "../../project/config.js";
import { detectChecks } from "../../project/detect-checks.js";
import { requireCheckout, solveLaunchFor, solveTermsOf } from "../../project/launch.js";
import { runInForeground } from "../foreground.js";
import { announceBudget, checksLine, ladderOf, readWords, type SolveFlags } from "./start.js";

async function findChecks(cwd: string): Promise<Check[]> {
  const found = await detectChecks(cwd);
  if (found.length > 0) return found.map(({ run, kind }) => ({ run, detected: kind }));
  throw new CommandError(
    'The files here do not say how to run the tests, and a result is only accepted with a proof. Name the command, as in: --check "make test"',
  );
}

export async function run(request: string | undefined, flags: SolveFlags, command: Command): Promise<number> {
  reserveStdout();
  const { runId, json, detach, uncommitted, rivals } = flags;
  if (uncommitted && !detach)
    throw new CommandError("--uncommitted is for --detach. A run on this machine pushes nothing.");
  const ladder = ladderOf(flags);
  const prompt = await readWords(request, { what: "request", flags, command });
  const cwd = process.cwd();
  await requireCheckout(cwd);
  const config = await loadConfig(cwd);
  const launch = solveLaunchFor(flags);
  const named = [...new Set([...(config.checks ?? []), ...(launch.checks ?? [])])];
  const checks = named.length > 0 ? [] : await findChecks(cwd);
  const options = { input: { prompt, checks, ...ladder }, maxConcurrency: concurrencyFor(rivals), runId, cwd, launch };
  printNote(checksLine([...named, ...checks]));
  if (detach) {
    const { submit } = await import("../cluster/detached.js");
    return submit({ ...options, budget: announceBudget(flags, config), config, uncommitted, json });
  }
  const terms = await solveTermsOf(launch, config);
  const budget = announceBudget(flags, config, terms);
  return runInForeground({ config, stateDir: stateDirFor(cwd), json }, (driving) =>
    runWorkflow(solveWorkflow(terms), { ...driving, ...options, budget }),
  );
}
