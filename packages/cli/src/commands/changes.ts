import { type RunReport, readRun, workspaceOptionsOf } from "@espalier/trellis-runtime";
import { settlementOf } from "@espalier/trellis-runtime/projection";
import { openWorkspace, type Range, type Workspace } from "@espalier/workspace";
import { CommandError } from "../command-error.js";
import { count, fileLines } from "../display/format.js";
import { plain, print, printNote } from "../display/terminal.js";
import { withRun } from "../project/journals.js";

function resultRange({ run }: RunReport): Range | undefined {
  return run.snapshot && run.head ? { from: run.snapshot.commit, to: run.head } : undefined;
}

function savedRange({ run, tasks }: RunReport, prefix: string): Range {
  const changes = tasks.flatMap((task) => [
    settlementOf(task)?.change,
    ...task.attempts.map((attempt) => attempt.change),
  ]);
  const change = prefix.length >= 4 && changes.find((saved) => saved?.commit.startsWith(prefix));
  if (change) return { from: change.base, to: change.commit };
  throw new CommandError(
    `Run ${run.runId} saved no change ${prefix}. "espalier inspect ${run.runId}" lists those that were not merged.`,
  );
}

/** Gives `use` the range that `choose` picks from the run, unless there is none. */
function withChanges(
  runId: string,
  choose: (report: RunReport) => Range | undefined,
  use: (workspace: Workspace, range: Range) => Promise<void>,
): Promise<number> {
  return withRun(runId, async ({ journal, stateDir }) => {
    const report = await readRun(journal, runId);
    const range = choose(report);
    if (!range) {
      printNote(`Run ${runId} has merged no change.`);
      return 0;
    }
    const workspace = await openWorkspace(workspaceOptionsOf(report.run, { stateDir }));
    await use(workspace, range).finally(() => workspace.close());
    return 0;
  });
}

export function diff(runId: string, { stat, change }: { stat?: boolean; change?: string }): Promise<number> {
  const choose = (report: RunReport): Range | undefined =>
    change === undefined ? resultRange(report) : savedRange(report, change);
  return withChanges(runId, choose, async (workspace, range) => {
    if (stat) return print(fileLines(await workspace.measure(range)).join("\n"));
    // A pipe gets the exact bytes, fit for `git apply`. A terminal gets only text.
    const { isTTY } = process.stdout;
    const patch = await workspace.patch(range, { binary: !isTTY });
    process.stdout.write(isTTY ? plain(patch.toString()) : patch);
  });
}

export function apply(runId: string, { force }: { force?: boolean }): Promise<number> {
  const choose = (report: RunReport): Range | undefined => {
    const { status } = report.run;
    if (status === "running")
      throw new CommandError(`Run ${runId} is still running. Wait for it, or: espalier cancel ${runId}`, 1);
    if (status === "succeeded" || force) return resultRange(report);
    throw new CommandError(
      `Run ${runId} is ${status}, so its change is not proven. To take it anyway: espalier apply ${runId} --force`,
      1,
    );
  };
  return withChanges(runId, choose, async (workspace, range) => {
    const files = await workspace.apply(range);
    if (files.length === 0) return print("Your files already hold this change.");
    print(
      [
        `Changed ${count(files.length, "file")} in ${plain(workspace.root)}. Nothing is staged or committed.`,
        ...fileLines(files),
      ].join("\n  "),
    );
  });
}
