import { doubtReader } from "@espalier/evals/internal";
import { type RunReport, type RunView, readRun } from "@espalier/trellis-runtime";
import {
  hasCode,
  publishedResultOf,
  recordIdle,
  requireKept,
  shownPatch,
  withChangesOf,
} from "@espalier/trellis-runtime/internal";
import { branchNotes, count, hasChange, resultRange, savedRanges } from "@espalier/trellis-runtime/projection";
import { type ChangeReader, isWithin, openWorkspace, type Range, WorkspaceError } from "@espalier/workspace";
import { CommandError } from "../command-error.js";
import { fileLines } from "../display/format.js";
import { oneLine, plain, print, printNote } from "../display/terminal.js";
import { withRun } from "../project/journals.js";
import { runOrLatest } from "../project/latest-run.js";
import { checkBase, targetOf } from "./apply-target.js";

function savedRange(report: RunReport, prefix: string): Range {
  const { run } = report;
  const range = prefix.length >= 4 && savedRanges(report).find(({ to }) => to.startsWith(prefix));
  if (range) return range;
  throw new CommandError(
    `Run ${run.runId} saved no change ${prefix}. "espalier inspect ${run.runId}" lists those that were not merged.`,
  );
}

const isPruned = (error: unknown): boolean => error instanceof WorkspaceError && error.code === "unknown_commit";

/** Gives `use` the range that `choose` picks from the run, unless there is none. */
function withRange(
  runId: string,
  choose: (report: RunReport) => Range | undefined,
  use: (found: { run: RunView; stateDir: string; range: Range }) => Promise<void>,
): Promise<number> {
  return withRun(runId, async ({ journal, stateDir }) => {
    const report = await readRun(journal, runId);
    requireKept(report.run);
    const range = choose(report);
    if (!range) printNote(`Run ${runId} has merged no change.`);
    else
      await use({ run: report.run, stateDir, range }).catch((error: unknown) => {
        if (!isPruned(error)) throw error;
        const { branch } = report.run;
        const rest = branch ? ` Its result was on the branch ${branch}, if you have kept that.` : "";
        throw new CommandError(`The saved files of run ${runId} are gone, as after "espalier prune".${rest}`, 1);
      });
    return 0;
  });
}

export async function diff(
  given: string | undefined,
  { stat, change }: { stat?: boolean; change?: string },
): Promise<number> {
  const runId = await runOrLatest(given);
  const choose = (report: RunReport): Range | undefined => {
    if (change !== undefined) return savedRange(report, change);
    for (const note of branchNotes(report.run)) printNote(note);
    return resultRange(report.run);
  };
  const show = async (changes: ChangeReader, range: Range): Promise<void> => {
    if (stat) return print(fileLines(await changes.measure(range)).join("\n"));
    // A pipe gets the exact bytes, fit for `git apply`. A terminal is shown every character, and obeys none.
    const { isTTY } = process.stdout;
    process.stdout.write(await (isTTY ? shownPatch(changes, range) : changes.patch(range, { binary: true })));
  };
  return withRange(runId, choose, ({ run, stateDir, range }) =>
    withChangesOf(run, { stateDir }, (changes) => show(changes, range)).catch(async (error: unknown) => {
      // A saved change can end at the run's head and yet be only its last part.
      const isResult = range.from === run.snapshot?.commit && range.to === run.head;
      const found = isPruned(error) && isResult && (await publishedResultOf(run, { stateDir }));
      if (!found) throw error;
      await show(found.changes, found.range);
    }),
  );
}

/** The files are changed by now, so a run that another process has taken meanwhile goes without the note. */
function noteApplied(runId: string, head: string): Promise<unknown> {
  return withRun(runId, ({ journal }) =>
    recordIdle(journal, runId, ({ applied }) => !applied && { type: "run.applied", head }),
  ).catch((error: unknown) => hasCode(error, "run_owned") || Promise.reject(error));
}

export async function apply(given: string | undefined, { force }: { force?: boolean }): Promise<number> {
  const runId = await runOrLatest(given);
  const doubt = await withRun(runId, async ({ journal }) => {
    const run = await journal.get(runId);
    return run && doubtReader(journal)(run);
  });
  if (doubt?.failed && !force)
    throw new CommandError(
      `Run ${runId} is a trial that ${oneLine(doubt.words)}. To take its change anyway: espalier apply ${runId} --force`,
      1,
    );
  const choose = (report: RunReport): Range | undefined => {
    const { status } = report.run;
    if (status === "running")
      throw new CommandError(`Run ${runId} is still running. Wait for it, or: espalier cancel ${runId}`, 1);
    if (status === "succeeded" || force) return resultRange(report.run);
    if (!hasChange(report.run))
      throw new CommandError(`Run ${runId} has merged no change, so there is nothing to apply.`, 1);
    throw new CommandError(
      `Run ${runId} is ${status}, so its change is not proven. To take it anyway: espalier apply ${runId} --force`,
      1,
    );
  };
  return withRange(runId, choose, async ({ run, stateDir, range }) => {
    const workspace = await openWorkspace(targetOf(run, stateDir));
    const files = await checkBase(workspace, { run, range, force })
      .then(() => workspace.apply(range))
      .finally(() => workspace.close());
    await noteApplied(runId, range.to);
    if (files.length === 0) {
      if (!isWithin(workspace.root, process.cwd())) printNote(`The run's checkout is ${plain(workspace.root)}.`);
      return print("Your files already hold this change.");
    }
    print(
      [
        `Changed ${count(files.length, "file")} in ${plain(workspace.root)}. Nothing is staged or committed.`,
        ...fileLines(files),
      ].join("\n  "),
    );
  });
}
