import { readRun, reviseRun } from "@espalier/trellis-runtime";
import { checksOfRevision } from "@espalier/trellis-runtime/internal";
import type { Command } from "commander";
import { CommandError } from "../../command-error.js";
import { printNote, reserveStdout } from "../../display/terminal.js";
import { loadConfig } from "../../project/config.js";
import { withRun } from "../../project/journals.js";
import { runOrLatest } from "../../project/latest-run.js";
import { solveLaunchFor, solveTermsOf } from "../../project/launch.js";
import { enterRunFolder } from "../../project/run-folder.js";
import { runInForeground } from "../foreground.js";
import { announceBudget, checksLine, ladderOf, readWords, type SolveFlags } from "./start.js";

const isRun = (id: string): Promise<boolean> =>
  withRun(id, ({ journal }) => journal.get(id)).then(Boolean, () => false);

export async function revise(
  first: string | undefined,
  second: string | undefined,
  flags: SolveFlags,
  command: Command,
): Promise<number> {
  reserveStdout();
  const ladder = ladderOf(flags);
  const [id, given] = second !== undefined || flags.file !== undefined ? [first, second] : [undefined, first];
  // Money would otherwise be spent on the latest run, with an id for its feedback.
  if (id === undefined && given && !/\s/.test(given) && (/^\d{8}-\d{4}-/.test(given) || (await isRun(given))))
    throw new CommandError(`Give the feedback too, as in: espalier revise ${given} "also handle empty carts"`);
  const feedback = await readWords(given, { what: "feedback", flags, command });
  const of = await runOrLatest(id);
  return withRun(of, async (store) => {
    const report = await readRun(store.journal, of);
    const { run } = report;
    const config = await loadConfig(enterRunFolder(run, store.stateDir).cwd);
    const launch = solveLaunchFor(flags, run);
    const terms = await solveTermsOf(launch, config);
    const checks = checksOfRevision(report, terms);
    if (checks.length > 0) printNote(checksLine(checks));
    const budget = announceBudget(flags, config, { cast: terms });
    const { runId, json } = flags;
    return runInForeground({ ...store, config, json }, (options) =>
      reviseRun(of, { ...options, ...store, ...terms, ...ladder, feedback, runId, launch, budget }),
    );
  });
}
