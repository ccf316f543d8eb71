import { type Journal, type RunView, readRun } from "@espalier/trellis-runtime";
import { checkoutOf, projectRoot } from "@espalier/trellis-runtime/internal";
import { duration, experimentOf } from "@espalier/trellis-runtime/projection";
import { repositoryAt } from "@espalier/workspace";
import { CommandError } from "../command-error.js";
import { oneLine, printNote } from "../display/terminal.js";
import { inOwnJournals } from "./journals.js";

/** With `ESPALIER_HOME` or Postgres, a journal can hold the runs of several repositories. */
export function belongsHere(run: RunView, stateDir: string): boolean {
  const here = repositoryAt(projectRoot(process.cwd()));
  if (!here) return true;
  const root = checkoutOf(run, { stateDir });
  return root !== undefined && repositoryAt(root)?.commonDir === here.commonDir;
}

async function latestIn(journal: Journal, stateDir: string): Promise<RunView | undefined> {
  for (const summary of await journal.list()) {
    if (experimentOf(summary)) continue;
    const { run } = await readRun(journal, summary.runId);
    if (!run.discarded && belongsHere(run, stateDir)) return run;
  }
  return undefined;
}

/**
 * The id, or without one that of the run which began last in this project, which is then named on standard error. How
 * that run ended plays no part, so that a failed run never lets an older one be taken for it.
 */
export async function runOrLatest(id: string | undefined): Promise<string> {
  if (id !== undefined) return id;
  const [run] = (await inOwnJournals(latestIn)).sort((one, other) => other.startedAt - one.startedAt);
  if (!run)
    throw new CommandError(
      'This project has no run to take. Start one with: espalier run "REQUEST". For a run of another project, give its id.',
    );
  const { prompt } = Object(run.input) as { prompt?: unknown };
  const subject = oneLine(typeof prompt === "string" ? prompt : run.workflow, 60);
  printNote(`The latest run is ${run.runId}, begun ${duration(Date.now() - run.startedAt)} ago: ${subject}`);
  return run.runId;
}
